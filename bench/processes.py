"""Starts programs in a scratch home, and reads what they use from Linux's /proc."""

import contextlib
import os
import platform
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import web

BUILT = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parent.parent / "target")) / "release"
START_SECONDS = 120


@dataclass
class Process:
    """A running program. Its figures include its descendants."""

    pid: int
    start_seconds: float

    def tree(self) -> list[Path]:
        found = [Path(f"/proc/{self.pid}")]
        for process in found:
            for children in process.glob("task/*/children"):
                found += [Path(f"/proc/{child}") for child in read(children).split()]
        return found

    def cpu_seconds(self) -> float:
        """User and system time, that of children which have ended included."""
        fields = [read(process / "stat").rpartition(")")[2].split()[11:15] for process in self.tree()]
        return sum(int(ticks) for times in fields for ticks in times) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self, field: str) -> float:
        """`VmRSS` for resident memory now, or `VmHWM` for its peak."""
        status = "".join(read(process / "status") for process in self.tree())
        return sum(map(int, re.findall(rf"{field}:\s+(\d+) kB", status))) / 1024


def read(path: Path) -> str:
    """A file in /proc, or nothing if its process has ended."""
    try:
        return path.read_text()
    except OSError:
        return ""


def bytes_sent(interface: str) -> int:
    """By all programs, through one network interface."""
    lines = (line.split() for line in read(Path("/proc/net/dev")).splitlines())
    return next(int(fields[9]) for fields in lines if fields[0] == f"{interface}:")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def serving(command: Sequence[object], ready: str, home: Path, env: Mapping[str, str]) -> Iterator[Process]:
    """Runs a server, from when the address `ready` answers until the block ends."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), **env}
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)),
            cwd=home,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            while not web.answers(ready):
                waited = time.perf_counter() - started
                if child.poll() is not None or waited > START_SECONDS:
                    log.seek(0)
                    raise SystemExit(f"{command[0]} did not start:\n{log.read()[-3000:]}")
                time.sleep(max(waited / 50, 0.0002))
            yield Process(child.pid, time.perf_counter() - started)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGTERM)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(20)
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def hardware() -> str:
    cpu = re.search(r"model name\s*: (.*)", read(Path("/proc/cpuinfo")))
    return f"{len(os.sched_getaffinity(0))} cores of {cpu[1] if cpu else platform.machine()}, Linux"
