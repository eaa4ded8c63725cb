"""What a product must offer to be measured."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path

from .processes import Process, free_port

PROMPT = "Run the benchmark."


class Server(ABC):
    """One server, with a scratch home that holds its workspace and whatever it stores."""

    # The scripted model's name for this product's tools.
    name: str
    # How often its main agent calls the model: to delegate, and to answer.
    main_calls = 2

    def __init__(self, home: Path, model_url: str) -> None:
        self.home, self.model_url, self.port = home, model_url, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.workspace = home / "workspace"
        self.workspace.mkdir()

    @classmethod
    @abstractmethod
    def title(cls) -> str:
        """The heading of its column. A peer's has its version."""

    @property
    def folder(self) -> str:
        """What its file tools want before a file's name."""
        return ""

    @abstractmethod
    def serve(self, agents: int) -> AbstractContextManager[Process]:
        """Starts it, able to run this many sub-agents at once."""

    def stored(self) -> int:
        """Bytes in its home, outside the workspace."""
        files = (path for path in self.home.rglob("*") if self.workspace not in path.parents)
        return sum(path.stat().st_size for path in files if path.is_file() and not path.is_symlink())


class Product(Server):
    """One that is measured through its API."""

    @abstractmethod
    def run(self) -> int:
        """Sends the prompt, reads the event stream until the run ends, and returns how many bytes that had."""


class WithPage(Server):
    """One that is measured through its page. `e2e/bench/visit.ts` must know its layout."""

    @abstractmethod
    def page_address(self) -> str:
        """Where its page opens on an empty session in the workspace."""
