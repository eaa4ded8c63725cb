"""DeepSeek's harness, as `dsh web`."""

import json
import uuid
from contextlib import AbstractContextManager
from typing import Any

from websockets.sync.client import connect

from .. import web
from ..processes import Process, serving
from ..product import PROMPT, Product, WithPage
from . import npm


class Dsh(Product, WithPage):
    name = "dsh"

    @classmethod
    def title(cls) -> str:
        return f"dsh {npm.version('@deepseek-ai/dsh')}"

    def serve(self, agents: int) -> AbstractContextManager[Process]:
        command = [npm.find(".bin/dsh"), "web", "--no-open", "--host", "127.0.0.1", "--port", self.port]
        env = {"DSH_TELEMETRY_DISABLED": "1", "DEEPSEEK_BASE_URL": self.model_url, "DEEPSEEK_API_KEY": "scripted"}
        return serving(command, f"{self.url}/", self.home, env)

    def call(self, method: str, payload: object) -> Any:
        body = {"type": "client-request", "rpcId": str(uuid.uuid4()), "method": method, "payload": payload}
        result = web.call(f"{self.url}/api/{method}", body)["result"]
        if not result["ok"]:
            raise SystemExit(f"dsh refused {method}: {result}")
        return result["value"]

    def add_workspace(self) -> str:
        return str(self.call("workspace.create", {"path": str(self.workspace)})["workspace"]["workspaceId"])

    def page_address(self) -> str:
        self.add_workspace()
        return self.url

    def run(self) -> int:
        session = self.call("session.create", {"workspaceId": self.add_workspace()})["sessionId"]
        address = f"ws://127.0.0.1:{self.port}/api/events.mux"
        with connect(address, max_size=None, max_queue=None, compression=None, proxy=None) as events:
            content = [{"type": "text", "text": PROMPT}]
            self.call("session.prompt", {"sessionId": session, "mode": "queue", "content": content})
            sent = 0
            while True:
                event = events.recv(web.TIMEOUT_SECONDS, decode=False)
                sent += len(event)
                if b'"turn/end"' in event and json.loads(event)["payload"]["sessionId"] == session:
                    return sent
