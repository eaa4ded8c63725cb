"""Braid under many clients, and under one that never reads."""

import json
import re
import socket
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

from . import web
from .braid import Braid, finish, start, subscribe
from .measure import Figures, Workload

CLIENTS = 10
# Each of 1,000 sub-agents streams 20 chunks a second for nine seconds.
CROWD = Workload(agents=1000, steps=2, chunks=60, delay_ms=50, stamped=True)
# Several times more than a socket's buffers hold.
FLOOD = Workload(agents=64, steps=10, chunks=2000)
SENT_AT = re.compile(r"@(\d{13}) ")

# The pieces of a stream, each with the milliseconds since the Unix epoch at which it came.
Arrivals = list[tuple[float, bytes]]


class Crowd:
    """Clients that only note when bytes arrive. Reading them is left until the run has been measured."""

    def __init__(self) -> None:
        self.clients: list[Arrivals] = []

    def run(self, braid: Braid) -> Figures:
        session = braid.new_session()
        streams = [subscribe(session) for _ in range(CLIENTS)]
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = pool.map(lambda stream: [(time.time() * 1000, piece) for piece in stream], streams)
            start(session)
            self.clients = list(clients)
        return {"Sent to each client, MB": sum(len(piece) for _, piece in self.clients[0]) / 1e6}

    def latency(self) -> Figures:
        late: Counter[int] = Counter()
        streaming = {0}
        for client in self.clients:
            for delay, drafts in delays(client):
                late[round(delay)] += 1
                streaming.add(drafts)
        chunks = (CROWD.sub_agent_calls + 1) * CROWD.chunks * CLIENTS
        ranks = list(zip(sorted(late), accumulate(late[delay] for delay in sorted(late)), strict=True))

        def percentile(share: float) -> int:
            return next(delay for delay, rank in ranks if rank >= share * late.total())

        return {
            "Most sub-agents streaming at once": max(streaming),
            "Chunks due, all clients together": chunks,
            "Chunks lost": chunks - late.total(),
            "Chunks later than 100 ms": sum(count for delay, count in late.items() if delay > 100),
            "Median latency, ms": percentile(0.5),
            "99th percentile, ms": percentile(0.99),
            "Longest, ms": percentile(1),
        }


def delays(arrivals: Arrivals) -> Iterator[tuple[float, int]]:
    """For each chunk, how long it took to reach this client, and how many replies were then open."""
    unfinished, seq = b"", 0
    drafts: dict[str | None, str] = {}
    for arrived, piece in arrivals:
        *lines, unfinished = (unfinished + piece).split(b"\n")
        for event in (json.loads(line[5:]) for line in lines if line.startswith(b"data:")):
            agent, new = event.get("sub_agent_task_id"), ""
            if "seq" in event and event["seq"] != (seq := seq + 1):
                raise SystemExit(f"Record {seq} did not reach a client.")
            if event["type"] == "text_delta":
                new = event["text"]
                drafts[agent] = drafts.get(agent, "") + new
            elif event["type"] == "assistant_message":
                # The last chunks may come in the finished reply alone.
                new = event["text"].removeprefix(drafts.pop(agent, ""))
            yield from ((arrived - int(sent), len(drafts)) for sent in SENT_AT.findall(new))


def beside_a_stalled_client(braid: Braid) -> Figures:
    session = braid.new_session()
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled.connect(("127.0.0.1", braid.port))
        head = [f"GET {session.removeprefix(braid.url)}/events HTTP/1.1", f"Host: 127.0.0.1:{braid.port}"]
        stalled.sendall("\r\n".join([*head, f"Authorization: Bearer {web.TOKEN}", "", ""]).encode())
        if stalled.recv(12) != b"HTTP/1.1 200":
            raise SystemExit("The stalled client was not let in.")
        return {"Sent to the client, MB": finish(session) / 1e6}
