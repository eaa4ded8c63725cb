"""OpenAI's Codex, as `codex app-server`: the server behind its own interfaces."""

import subprocess
from contextlib import AbstractContextManager

from ..processes import Process, running
from ..product import PROMPT, Product
from . import npm
from .rpc import Rpc

# The program itself, without the Node.js script that would start it and add to its memory.
PROGRAM = "@openai/codex-linux-*/vendor/*/bin/codex"
CONFIG = """
model = "scripted"
model_provider = "scripted"
model_providers.scripted = {{ name = "Scripted", base_url = "{url}", wire_api = "responses" }}
approval_policy = "never"
sandbox_mode = "{sandbox}"
agents.max_threads = {agents}
analytics.enabled = false
"""


class Codex(Product):
    name = "codex"
    # Between the usual two, it waits for its sub-agents.
    main_calls = 3
    sandbox = "workspace-write"

    @classmethod
    def title(cls) -> str:
        return f"Codex {npm.version('@openai/codex')}"

    def serve(self, agents: int) -> AbstractContextManager[Process]:
        config = self.home / ".codex/config.toml"
        config.parent.mkdir(exist_ok=True)
        config.write_text(CONFIG.format(url=self.model_url, sandbox=self.sandbox, agents=agents))
        return running([npm.find(PROGRAM), "app-server"], self.home, {}, self.connect, piped=True)

    def connect(self, child: subprocess.Popen[bytes]) -> None:
        self.rpc = Rpc(child)
        self.rpc.call("initialize", {"clientInfo": {"name": "benchmark", "version": "1"}})
        self.rpc.notify("initialized")

    def run(self) -> int:
        thread = self.rpc.call("thread/start", {"cwd": str(self.workspace)})["thread"]["id"]
        self.rpc.call("turn/start", {"threadId": thread, "input": [{"type": "text", "text": PROMPT}]})
        for message in self.rpc.messages_with('"turn/completed"'):
            if message["params"]["threadId"] == thread:
                break
        return self.rpc.bytes_received


class UnsandboxedCodex(Codex):
    """Codex reads and writes with commands. So where the others use file tools, it is spared a sandbox for each."""

    sandbox = "danger-full-access"
