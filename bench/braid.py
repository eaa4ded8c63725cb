"""Braid with its defaults: syncing, file history and the sandbox are on."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager

from . import web
from .processes import BUILT, Process, serving
from .product import PROMPT, Product, WithPage

EXECUTABLE = os.environ.get("BRAID_EXECUTABLE", BUILT / "braid")


class Braid(Product, WithPage):
    name = "braid"

    @classmethod
    def title(cls) -> str:
        return "Braid"

    def flags(self) -> list[object]:
        places: list[object] = ["--workspace", self.workspace, "--data", self.home / "data"]
        return [*places, "--model", "openai-compatible/scripted", "--base-url", self.model_url]

    def serve(self, agents: int, env: Mapping[str, str] | None = None) -> AbstractContextManager[Process]:
        command = [EXECUTABLE, "serve", "--no-open", "--port", self.port, "--max-parallel", agents, *self.flags()]
        return serving(command, f"{self.url}/", self.home, {"BRAID_TOKEN": web.TOKEN, **(env or {})})

    def new_session(self) -> str:
        """Its address. It has no budget, which would pause the largest runs."""
        sessions = f"{self.url}/api/sessions"
        return f"{sessions}/{web.call(sessions, {'budget': {}})['id']}"

    def run(self) -> int:
        return finish(self.new_session())

    def page_address(self) -> str:
        return f"{self.url}/#token={web.TOKEN}"


def start(session: str, prompt: str = PROMPT) -> None:
    web.call(f"{session}/messages", {"text": prompt})


def finish(session: str, prompt: str = PROMPT) -> int:
    """Runs the prompt in a new session, and returns the size of its event stream."""
    events = subscribe(session)
    start(session, prompt)
    return sum(map(len, events))


def subscribe(session: str, last: str = "run_finished", after: int = 0) -> Iterator[bytes]:
    """Connects now, and yields the event stream up to the first event of the type `last`."""
    return until(web.pieces(web.request(f"{session}/events?after={after}")), f'"type":"{last}"'.encode())


def until(pieces: Iterator[bytes], mark: bytes) -> Iterator[bytes]:
    tail = b""
    for piece in pieces:
        yield piece
        if mark in tail + piece:
            return
        tail = (tail + piece)[-len(mark) :]
    raise SystemExit(f"Braid closed the event stream before {mark.decode()}.")
