"""Long contexts, many images, a very large session and very many calls in one reply."""

import random
import struct
import time
import zlib

from . import web
from .braid import Braid, finish, subscribe
from .measure import Figures, control, scratch, timed
from .processes import bytes_sent
from .wide import BRIEF, DONE, Step, call, require, set_replies, set_sub_agents

PAGE_BYTES = 20_000
# A session that nobody uses is unloaded within 10 s, and its memory is given back within 10 more.
SETTLE_SECONDS = 22


def reads_of_pages(braid: Braid, count: int) -> list[Step]:
    """Makes files of text, and gives the calls that read them."""
    generator = random.Random(1)
    for number in range(count):
        lines = (generator.randbytes(47).hex(" ", 4) + "\n" for _ in range(PAGE_BYTES // 110))
        (braid.workspace / f"{number}.txt").write_text("".join(lines))
    return [call("read_file", file_path=f"{number}.txt") for number in range(count)]


def run(braid: Braid) -> Figures:
    braid.run()
    require(not control(braid, "report")["violations"], "follow the script")
    return {}


def contexts(braid: Braid) -> Figures:
    reads = reads_of_pages(braid, 20)
    steps: list[Step] = [{"calls": reads[n::5]} for n in range(5)]
    # The last reply is slow, so that all are at their longest at once.
    set_sub_agents(braid, 64, *steps, DONE | {"delay_ms": 2000})
    with braid.serve(64) as process:
        peak = timed(process, lambda: run(braid))["Peak memory, MiB"]
    return {"64 agents with contexts of 100,000 tokens: peak memory, MiB": peak}


def png(generator: random.Random) -> bytes:
    """1280 by 800 pixels in 500 kB, about what a busy screen takes."""

    def chunk(content: bytes) -> bytes:
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    rows = b"".join(b"\0" + generator.randbytes(600).ljust(3 * 1280, b"\xff") for _ in range(800))
    parts = [b"IHDR" + struct.pack(">IIBBBBB", 1280, 800, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


def screenshots(braid: Braid) -> Figures:
    generator, names = random.Random(1), [f"{number}.png" for number in range(60)]
    for name in names:
        (braid.workspace / name).write_bytes(png(generator))
    steps: list[Step] = [{"calls": [call("read_file", file_path=name)]} for name in names]
    set_replies(braid, *steps, DONE)
    with braid.serve(1) as process:
        sent = bytes_sent("lo")
        peak = timed(process, lambda: run(braid))["Peak memory, MiB"]
    return {"60 screenshots, one a step: peak memory, MiB": peak, "The same: sent, MB": (bytes_sent("lo") - sent) / 1e6}


def large_session(braid: Braid) -> Figures:
    set_sub_agents(braid, 200, {"calls": reads_of_pages(braid, 50)}, DONE)
    with braid.serve(8):
        finish(session := braid.new_session())
    figures = {"A large session: its file, MB": braid.stored() / 1e6}
    with braid.serve(1) as process:
        require(sum(map(len, subscribe(session, "caught_up"))) > 200e6, "send the session")
        figures["Open it: peak memory, MiB"] = process.mebibytes("VmHWM")
        time.sleep(SETTLE_SECONDS)
        figures["Held afterwards, MiB"] = process.mebibytes("VmRSS")
    for name in ("html", "markdown", "atif"):
        with braid.serve(1) as process:
            require(sum(map(len, web.pieces(web.request(f"{session}/export?format={name}")))), "export")
            figures[f"Export it as {name}: peak memory, MiB"] = process.mebibytes("VmHWM")
    return figures


def calls_in_one_reply(model: str, count: int) -> Figures:
    kinds = {
        "`read_file`": [call("read_file", file_path="a.txt")] * count,
        "`write_file`": [call("write_file", file_path=f"{n // 100}/{n}.txt", content=str(n)) for n in range(count)],
        "`task`": [call("task", description="Part", prompt=BRIEF)] * count,
    }
    figures = {}
    for name, calls in kinds.items():
        braid = scratch(Braid, model)
        (braid.workspace / "a.txt").write_text("A line.\n")
        agents = [{"steps": [{"calls": calls, "whole_arguments": True}, DONE]}, {"when": BRIEF, "steps": [DONE]}]
        control(braid, "script", {"agents": agents}, "PUT")
        figures[name] = cpu_of_a_run(braid)
    return figures


def cpu_of_a_run(braid: Braid) -> float:
    with braid.serve(8) as process:
        return timed(process, lambda: run(braid))["CPU, s"]


def calls_columns(model: str) -> dict[str, Figures]:
    few, many = calls_in_one_reply(model, 1_000), calls_in_one_reply(model, 10_000)
    return {"1,000": few, "10,000": many, "Ratio": {name: many[name] / few[name] for name in few}}


def memory(model: str) -> Figures:
    figures: Figures = {}
    for case in (contexts, screenshots, large_session):
        figures |= case(scratch(Braid, model))
    return figures
