"""LangChain's deepagents, under `langgraph dev`."""

import json
import sys
from contextlib import AbstractContextManager
from importlib.metadata import version
from pathlib import Path

from .. import web
from ..processes import Process, serving
from ..product import PROMPT, Product

OFFLINE = {"LANGSMITH_TRACING": "false", "LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}


class Deepagents(Product):
    name = "deepagents"

    @classmethod
    def title(cls) -> str:
        return f"deepagents {version('deepagents')}"

    @property
    def folder(self) -> str:
        return "/"

    def serve(self, agents: int) -> AbstractContextManager[Process]:
        (self.home / "graph.py").write_bytes(Path(__file__).with_name("graph.py").read_bytes())
        config = {"dependencies": ["."], "graphs": {"agent": "./graph.py:agent"}}
        (self.home / "langgraph.json").write_text(json.dumps(config))
        command = [
            Path(sys.executable).with_name("langgraph"),
            "dev",
            "--no-browser",
            "--no-reload",
            "--port",
            self.port,
        ]
        env = {"OPENAI_BASE_URL": self.model_url, "OPENAI_API_KEY": "scripted", "WORKSPACE": str(self.workspace)}
        return serving(command, f"{self.url}/ok", self.home, env | OFFLINE)

    def run(self) -> int:
        thread = web.call(f"{self.url}/threads", {})["thread_id"]
        body = {
            "assistant_id": "agent",
            "input": {"messages": [{"role": "user", "content": PROMPT}]},
            # Tokens and finished steps, sub-agents' included: what Braid's stream has.
            "stream_mode": ["messages-tuple", "updates"],
            "stream_subgraphs": True,
        }
        return sum(map(len, web.pieces(web.request(f"{self.url}/threads/{thread}/runs/stream", body))))
