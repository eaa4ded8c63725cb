"""Times features at a usual size and at ten times it, to show any that grows faster than its input."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any

from . import web
from .braid import EXECUTABLE, Braid, finish, start, subscribe
from .measure import Figures, Workload, control, scratch, set_workload, verify
from .product import PROMPT

Step = dict[str, object]
BRIEF = "Do your part."
DONE: Step = {"text": "Done."}


class Clock:
    def __init__(self) -> None:
        self.figures: Figures = {}

    @contextlib.contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.figures[name] = (time.perf_counter() - started) * 1000


def require(condition: object, what: str) -> None:
    if not condition:
        raise SystemExit(f"Braid did not {what}.")


def call(name: str, /, **arguments: object) -> Step:
    return {"name": name, "arguments": arguments}


def set_replies(braid: Braid, *steps: Step) -> None:
    control(braid, "script", {"agents": [{"steps": steps, "repeat": True}]}, "PUT")


def set_sub_agents(braid: Braid, count: int, *steps: Step) -> None:
    delegate = {"calls": [call("task", description="Part", prompt=BRIEF)] * count}
    control(braid, "script", {"agents": [{"steps": [delegate, DONE]}, {"when": BRIEF, "steps": steps}]}, "PUT")


def records(events: Iterator[bytes]) -> list[Any]:
    lines = b"".join(events).split(b"\n")[:-1]
    return [json.loads(line[5:]) for line in lines if line.startswith(b"data:") and b'"seq"' in line]


def command_line(braid: Braid, *arguments: object) -> str:
    command, env = list(map(str, [EXECUTABLE, *arguments])), {"HOME": str(braid.home), "PATH": os.environ["PATH"]}
    return subprocess.run(command, env=env, input="", text=True, capture_output=True, check=True).stdout.strip()


def long_agent(braid: Braid, times: int, clock: Clock) -> None:
    workload = Workload(agents=1, steps=200 * times, chunks=5)
    set_workload(braid, workload)
    with braid.serve(1) as process:
        with clock("An agent of 200 steps, each of which sends the model all before it"):
            braid.run()
        clock.figures["The same, Braid's CPU"] = process.cpu_seconds() * 1000
    verify(braid, workload)


def long_reply(braid: Braid, times: int, clock: Clock) -> None:
    set_replies(braid, {"text": "word " * 20_000 * times, "chunk": 5})
    with braid.serve(1), clock("A reply of 100 kB, in 5-byte chunks"):
        require(braid.run() > 100_000 * times, "send the reply")


def long_session(braid: Braid, times: int, clock: Clock) -> None:
    workload = Workload(agents=20 * times, steps=50, chunks=5)
    set_workload(braid, workload)
    with braid.serve(workload.agents):
        finish(session := braid.new_session())
        verify(braid, workload)
        set_replies(braid, DONE | {"gate": "cut"})
        start(session)
        control(braid, "reached/cut")
    control(braid, "release/cut", {})
    with braid.serve(1):
        with clock("Open a session of 1,000 steps, after a restart"):
            history = list(subscribe(session, "caught_up"))
        events = subscribe(session, after=records(iter(history))[-1]["seq"])
        with clock("Resume it, to the answer"):
            web.call(f"{session}/resume", {})
            require(records(events)[-1]["outcome"] == "completed", "resume")
        for name in ("html", "atif", "markdown"):
            with clock(f"Export it as {name}"):
                require(sum(map(len, web.pieces(web.request(f"{session}/export?format={name}")))), "export")


def many_sessions(braid: Braid, times: int, clock: Clock) -> None:
    set_replies(braid, DONE)
    with braid.serve(1):
        braid.run()
    (original,) = (braid.home / "data/sessions").glob("*/session.json")
    journal, count = original.read_text(), 500 * times
    for number in range(1, count):
        copy = original.parent.with_name(f"copy{number}")
        copy.mkdir()
        (copy / original.name).write_text(
            journal.replace(original.parent.name, copy.name).replace("Done.", f"#{number}.")
        )
    for name in ("List 500 sessions that were copied in", "List them after a restart"):
        with braid.serve(1), clock(name):
            require(len(web.call(f"{braid.url}/api/sessions?limit={count}")) == count, "list every session")
    with braid.serve(1):
        web.call(f"{braid.url}/api/sessions")
        with clock("List them again"):
            web.call(f"{braid.url}/api/sessions?limit={count}")
        with clock("Search their messages"):
            require(len(web.call(f"{braid.url}/api/sessions?q=%23123.")) == 1, "find the session")
    with clock("`braid run` beside them, from start to exit"):
        answer = command_line(braid, "run", *braid.flags(), PROMPT)
    require(answer == "Done.", "answer")


def undo(braid: Braid, times: int, clock: Clock) -> None:
    count = 100 * times
    command = f"for n in $(seq {count}); do echo $n > $n.txt; done"
    set_sub_agents(braid, 1, {"calls": [call("bash", command=command)]}, DONE)
    with braid.serve(1):
        events = subscribe(session := braid.new_session())
        with clock("A run whose command writes 100 files"):
            start(session)
            task = next(record["tool_call_id"] for record in records(events) if record["type"] == "tool_call")
        for action, left in (("undo", 0), ("redo", count)):
            with clock(f"{action.capitalize()} them"):
                web.call(f"{session}/{action}", {"sub_agent_task_id": task})
            require(len(os.listdir(braid.workspace)) == left, action)


def upload(braid: Braid, times: int, clock: Clock) -> None:
    content = os.urandom(1_000_000) * 50 * times
    with braid.serve(1):
        session = braid.new_session()
        with clock("Upload 50 MB"):
            require(web.call(f"{session}/uploads?name=big.bin", content)["size"] == len(content), "take the upload")


def stop(braid: Braid, times: int, clock: Clock) -> None:
    count = 8 * times
    stream: Step = {"text": "word " * 2000, "chunk": 5, "delay_ms": 50}
    command: Step = {"calls": [call("bash", command="echo started; sleep 600")]}
    for name, step, sign in (("streaming", stream, "text_delta"), ("running a command", command, "output_delta")):
        set_sub_agents(braid, count, step)
        with braid.serve(count):
            events = subscribe(session := braid.new_session())
            start(session)
            seen = b""
            while len(at_work(seen, sign)) < count:
                seen += next(events)
            with clock(f"Stop 8 sub-agents that are {name}"):
                web.call(f"{session}/stop", {})
                require(b'"outcome":"cancelled"' in b"".join(events), "stop")


def at_work(stream: bytes, sign: str) -> set[str]:
    lines = (line for line in stream.split(b"\n")[:-1] if sign.encode() in line)
    return {json.loads(line[5:])["sub_agent_task_id"] for line in lines}


Case = Callable[[Braid, int, Clock], None]
CASES: list[Case] = [
    long_agent,
    long_reply,
    long_session,
    many_sessions,
    undo,
    upload,
    stop,
]


def columns(model: str) -> dict[str, Figures]:
    return at_both_sizes(model, CASES)


def at_both_sizes(model: str, cases: list[Case]) -> dict[str, Figures]:
    usual, large = Clock(), Clock()
    for case in cases:
        for times, clock in ((1, usual), (10, large)):
            case(scratch(Braid, model), times, clock)
    ratios = {name: large.figures[name] / (figure or float("nan")) for name, figure in usual.figures.items()}
    return {"As stated": usual.figures, "Ten times the size": large.figures, "Ratio": ratios}
