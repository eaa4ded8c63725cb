"""Starts programs in a scratch home, and reads what they use from Linux's /proc."""

import contextlib
import ctypes
import os
import platform
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import web

BUILT = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parent.parent / "target")) / "release"
START_SECONDS = 120
PR_SET_CHILD_SUBREAPER = 36
# A sandbox's first process can outlive its parent, and then its usage would go to init and be missed. So each program
# runs under a shell, which adopts and reaps such orphans. The trap keeps the shell until the program has shut down.
REAPER = ["sh", "-c", 'trap : TERM; "$@"; exit', "sh"]


class NoAnswer(Exception):
    """A program has ended, or has not started in time. `running` reports this with the program's log."""


@dataclass
class Process:
    """A running program. Its figures include its descendants."""

    reaper: subprocess.Popen[bytes]
    start_seconds: float

    def tree(self) -> list[Path]:
        """The reaper, the program, and then the rest."""
        found = [Path(f"/proc/{self.reaper.pid}")]
        for process in found:
            for children in process.glob("task/*/children"):
                found += [Path(f"/proc/{child}") for child in read(children).split()]
        return found

    def cpu_seconds(self) -> float:
        """User and system time, that of children which have ended included."""
        return sum(sum(cpu_times(process)) for process in self.tree())

    def own_cpu_seconds(self) -> float:
        """User and system time of the program alone."""
        return sum(cpu_times(self.tree()[1])[:2])

    def bytes_written(self) -> int:
        """What it has given the disk to write, in whole pages, even if it has since deleted that."""
        counters = "".join(read(process / "io") for process in self.tree())
        return sum(map(int, re.findall(r"^write_bytes: (\d+)", counters, re.MULTILINE)))

    def mebibytes(self, field: str) -> float:
        """`VmRSS` for resident memory now, or `VmHWM` for its peak."""
        status = "".join(read(process / "status") for process in self.tree()[1:])
        return sum(map(int, re.findall(rf"{field}:\s+(\d+) kB", status))) / 1024


def cpu_times(process: Path) -> list[float]:
    """Seconds of user and system time, and then the same for the children that it has reaped."""
    fields = read(process / "stat").rpartition(")")[2].split()
    return [int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in fields[11:15]]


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
def running(
    command: Sequence[object],
    home: Path,
    env: Mapping[str, str],
    wait_until_ready: Callable[[subprocess.Popen[bytes]], None],
    piped: bool = False,
) -> Iterator[Process]:
    """Runs a program until the block ends. If it is `piped`, the caller has its standard input and output."""
    prctl = ctypes.CDLL(None).prctl
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen(
            [*REAPER, *map(str, command)],
            cwd=home,
            env={"PATH": os.environ["PATH"], "HOME": str(home), **env},
            stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
            stdout=subprocess.PIPE if piped else log,
            stderr=log,
            start_new_session=True,
            preexec_fn=lambda: prctl(PR_SET_CHILD_SUBREAPER, 1),  # noqa: PLW1509 (no other thread is running)
        )
        started = time.perf_counter()
        try:
            wait_until_ready(child)
            yield Process(child, time.perf_counter() - started)
        except NoAnswer:
            log.seek(0)
            raise SystemExit(f"{command[0]} did not answer:\n{log.read()[-3000:]}") from None
        finally:
            end(child)


def end(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(20)
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def serving(
    command: Sequence[object], ready: str, home: Path, env: Mapping[str, str]
) -> contextlib.AbstractContextManager[Process]:
    """Runs a server, from when the address `ready` answers until the block ends."""

    def wait_until_ready(child: subprocess.Popen[bytes]) -> None:
        started = time.perf_counter()
        while not web.answers(ready):
            waited = time.perf_counter() - started
            if child.poll() is not None or waited > START_SECONDS:
                raise NoAnswer
            time.sleep(max(waited / 50, 0.0002))

    return running(command, home, env, wait_until_ready)


def hardware() -> str:
    cpu = re.search(r"model name\s*: (.*)", read(Path("/proc/cpuinfo")))
    return f"{len(os.sched_getaffinity(0))} cores of {cpu[1] if cpu else platform.machine()}, Linux"
