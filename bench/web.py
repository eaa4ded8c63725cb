"""The little HTTP that the benchmarks need, on loopback and past any proxy."""

import json
import urllib.request
from collections.abc import Iterator
from http.client import HTTPResponse
from typing import Any

TOKEN = "benchmark-token-of-no-value"
TIMEOUT_SECONDS = 300
# opencode never answers a request that comes while it is starting.
PROBE_SECONDS = 2

_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def request(url: str, body: object = None, method: str | None = None, timeout: float = TIMEOUT_SECONDS) -> HTTPResponse:
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {TOKEN}"}
    response: HTTPResponse = _opener.open(urllib.request.Request(url, data, headers, method=method), None, timeout)
    return response


def call(url: str, body: object = None, method: str | None = None) -> Any:
    with request(url, body, method) as response:
        return json.loads(response.read() or "null")


def answers(url: str) -> bool:
    try:
        with request(url, timeout=PROBE_SECONDS) as response:
            response.read()
    except OSError:
        return False
    return True


def pieces(response: HTTPResponse) -> Iterator[bytes]:
    """A body, as it arrives."""
    with response:
        while piece := response.read1(1 << 20):
            yield piece
