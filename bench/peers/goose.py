"""goose, as `goose acp`: the server behind its own interfaces."""

import subprocess
from contextlib import AbstractContextManager

from ..processes import Process, running
from ..product import PROMPT, Product
from . import npm
from .rpc import Rpc

PROGRAM = "@aaif/goose-binary-linux-*/bin/goose"


class Goose(Product):
    name = "goose"

    @classmethod
    def title(cls) -> str:
        return f"goose {npm.program_version(npm.find(PROGRAM))}"

    def serve(self, agents: int) -> AbstractContextManager[Process]:
        env = {
            "GOOSE_PROVIDER": "openai",
            "GOOSE_MODEL": "scripted",
            "OPENAI_HOST": self.model_url.removesuffix("/v1"),
            "OPENAI_API_KEY": "scripted",
            "GOOSE_DISABLE_KEYRING": "1",
            "GOOSE_TELEMETRY_OFF": "1",
        }
        command = [npm.find(PROGRAM), "acp", "--with-builtin", "developer"]
        return running(command, self.home, env, self.connect, piped=True)

    def connect(self, child: subprocess.Popen[bytes]) -> None:
        self.rpc = Rpc(child)
        self.rpc.call("initialize", {"protocolVersion": 1})

    def run(self) -> int:
        session = self.rpc.call("session/new", {"cwd": str(self.workspace), "mcpServers": []})["sessionId"]
        self.rpc.call("session/prompt", {"sessionId": session, "prompt": [{"type": "text", "text": PROMPT}]})
        return self.rpc.bytes_received
