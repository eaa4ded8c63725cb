"""Runs one product through one workload, checks that it did all the work, and prints figures."""

import contextlib
import functools
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from . import web
from .processes import BUILT, Process, free_port, serving
from .product import Product, Server

Figures = dict[str, float]
P = TypeVar("P", bound=Server)

IDLE_SECONDS = 1
FILE_BYTES = 256


@dataclass(frozen=True)
class Workload:
    """N sub-agents, each taking K steps of T chunks and one call."""

    agents: int = 64
    steps: int = 10
    chunks: int = 50
    delay_ms: int = 0
    stamped: bool = False
    commands: bool = False

    @classmethod
    def parse(cls, text: str) -> "Workload":
        agents, steps, chunks = map(int, text.split("x"))
        return cls(agents, steps, chunks)

    def __str__(self) -> str:
        return f"{self.agents}×{self.steps}×{self.chunks}"

    @property
    def sub_agent_calls(self) -> int:
        return self.agents * (self.steps + 1)


@contextlib.contextmanager
def scripted_model() -> Iterator[str]:
    """Serves the scripted model, and gives its origin."""
    port = free_port()
    origin = f"http://127.0.0.1:{port}"
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
    with serving([BUILT / "examples/scripted-model", port], f"{origin}/v1/models", Path(tempfile.gettempdir()), {}):
        yield origin


@functools.cache
def homes() -> tempfile.TemporaryDirectory[str]:
    """Beside the build, since the system's temporary folder may be in memory, where a sync costs nothing.

    It is removed only at exit, because deleting one run's files can slow the file system for the next.
    """
    return tempfile.TemporaryDirectory(dir=BUILT.parent, prefix="bench-")


def scratch_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=homes().name))


def scratch(kind: Callable[[Path, str], P], model: str) -> P:
    return kind(scratch_folder(), f"{model}/v1")


def control(product: Server, path: str, body: object = None, method: str | None = None) -> Any:
    """Calls a control route of the product's scripted model."""
    return web.call(f"{product.model_url.removesuffix('/v1')}/control/{path}", body, method)


def set_workload(product: Server, workload: Workload, folder: str = "") -> None:
    """The sub-agents' files go in `folder`, which is relative to the workspace and ends in a slash."""
    fields = asdict(workload) | {"product": product.name, "folder": product.folder + folder}
    control(product, "script", {"workload": fields}, "PUT")


def written_files(folder: Path) -> list[Path]:
    return list(folder.glob("w*.txt"))


def measure(kind: Callable[[Path, str], P], model: str, workload: Workload, run: Callable[[P], Figures]) -> Figures:
    """Starts a fresh server, and adds what it used to the figures that `run` returns."""
    product = scratch(kind, model)
    set_workload(product, workload)
    with product.serve(workload.agents) as process:
        time.sleep(IDLE_SECONDS)
        idle = {"Start, ms": process.start_seconds * 1000, "Idle memory, MiB": process.mebibytes("VmRSS")}
        stored = product.stored()
        figures = timed(process, lambda: run(product))
    seen = verify(product, workload)
    figures["Stored, MB"] = (product.stored() - stored) / 1e6
    figures["Main prompt and tools, characters"] = seen["main_prompt"]
    figures["Sub-agent's prompt and tools, characters"] = seen["sub_agent_prompt"]
    return figures | idle


def timed(process: Process, run: Callable[[], Figures]) -> Figures:
    cpu, wall = process.cpu_seconds(), time.perf_counter()
    own = run()
    wall = time.perf_counter() - wall
    return {
        "CPU, s": process.cpu_seconds() - cpu,
        "Wall, s": wall,
        "Peak memory, MiB": process.mebibytes("VmHWM"),
    } | own


def verify(product: Server, workload: Workload, sessions: int = 1) -> Any:
    """The model has checked each read and each answer. This checks that none is missing or repeated."""
    report = control(product, "report")
    seen = report["workload"]
    files = [path for path in written_files(product.workspace) if path.stat().st_size == FILE_BYTES]
    done = (seen["calls"], seen["distinct_calls"], len(files), report["violations"][:3])
    calls = sessions * (workload.sub_agent_calls + product.main_calls)
    expected: object = (calls, calls, sessions * workload.agents * ((workload.steps + 1) // 2), [])
    if done != expected:
        raise SystemExit(f"{product.name}: calls, distinct calls, files and refusals were {done}, not {expected}.")
    return seen


def one_client(product: Product) -> Figures:
    return {"Sent to the client, MB": product.run() / 1e6}


def medians(runs: Sequence[Figures]) -> Figures:
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def print_table(title: str, columns: Mapping[str, Figures]) -> None:
    """As Markdown, with the rows of the first column."""
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in next(iter(columns.values())):
        values = (figures[name] for figures in columns.values())
        cells = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
