"""A client for the products that speak JSON-RPC on their standard input and output, one message a line."""

import json
import subprocess
from collections.abc import Iterator
from typing import Any

from ..processes import NoAnswer


class Rpc:
    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        assert child.stdin and child.stdout
        self.input, self.output = child.stdin, child.stdout
        self.requests = 0
        self.bytes_received = 0

    def notify(self, method: str, **fields: object) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", "method": method, **fields}).encode() + b"\n")
        self.input.flush()

    def call(self, method: str, params: object) -> Any:
        self.requests += 1
        self.notify(method, id=self.requests, params=params)
        answer = next(message for message in self.messages_with('"id"') if message.get("id") == self.requests)
        if "result" not in answer:
            raise SystemExit(f"{method} was answered with {answer}")
        return answer["result"]

    def messages_with(self, text: str) -> Iterator[Any]:
        """Other lines are only counted, so that the client takes little of the cores that it shares."""
        wanted = text.encode()
        for line in self.output:
            self.bytes_received += len(line)
            if wanted in line:
                yield json.loads(line)
        raise NoAnswer
