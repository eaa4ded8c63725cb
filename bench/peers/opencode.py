"""opencode, as `opencode serve`, which also serves its page."""

import base64
import json
from contextlib import AbstractContextManager
from urllib.parse import quote

from .. import web
from ..processes import Process, serving
from ..product import WithPage
from ..repository import shell
from . import npm

OFFLINE = {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"}


class Opencode(WithPage):
    name = "opencode"

    @classmethod
    def title(cls) -> str:
        return f"opencode {npm.version('opencode-ai')}"

    def serve(self, agents: int) -> AbstractContextManager[Process]:
        # Or it would take the checkout that holds the scratch folder for its project.
        shell("git init -q", self.workspace)
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": self.model_url, "apiKey": "scripted"},
            "models": {"scripted": {}},
        }
        # Snapshots would keep the server busy for many times longer, on the cores that the page needs.
        config = {"model": "bench/scripted", "provider": {"bench": provider}, "snapshot": False}
        command = [npm.find("opencode-linux-*/bin/opencode"), "serve", "--hostname", "127.0.0.1", "--port", self.port]
        return serving(command, f"{self.url}/", self.home, {"OPENCODE_CONFIG_CONTENT": json.dumps(config)} | OFFLINE)

    def page_address(self) -> str:
        # Until the server has loaded the project's agents and models, the page ignores a message.
        for route in ("agent", "provider"):
            web.call(f"{self.url}/{route}?directory={quote(bytes(self.workspace))}")
        project = base64.urlsafe_b64encode(bytes(self.workspace)).decode().rstrip("=")
        return f"{self.url}/{project}/session"
