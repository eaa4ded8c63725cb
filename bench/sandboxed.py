"""Sub-agents that run commands in a large repository, each product's sandbox and history on."""

import contextlib
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from . import repository
from .braid import Braid, finish
from .measure import (
    FILE_BYTES,
    IDLE_SECONDS,
    Figures,
    P,
    Workload,
    medians,
    scratch,
    scratch_folder,
    set_workload,
    timed,
    verify,
    written_files,
)
from .processes import Process
from .product import PROMPT, Product

# One sub-agent that hardly speaks, so that a step is its command, and no command waits for a core.
ONE_AT_A_TIME = Workload(agents=1, steps=22, chunks=1, commands=True)
# Small, so that what a session costs just by being there would show.
EACH_SESSION = Workload(agents=8, commands=True)
SESSIONS = 8


class Repository:
    """One repository, which every product works in by turns, since making it takes longer than any run."""

    def __init__(self, model: str) -> None:
        self.model, self.tree = model, scratch_folder() / "repository"
        self.tree.mkdir()
        self.files = repository.create(self.tree)

    def product(self, kind: type[P]) -> P:
        product = scratch(kind, self.model)
        product.workspace = self.tree
        return product

    @contextlib.contextmanager
    def serving(self, product: Product, workload: Workload, sessions: int = 1) -> Iterator[Process]:
        """Starts a fresh server on a tree that earlier runs have left nothing in."""
        for path in written_files(self.tree):
            path.unlink()
        os.sync()
        set_workload(product, workload)
        with product.serve(workload.agents * sessions) as process:
            time.sleep(IDLE_SECONDS)
            yield process

    def require_sandbox(self, kind: type[Product]) -> None:
        """A product that ran its commands bare would win unfairly."""
        product, one_write = self.product(kind), Workload(agents=1, steps=1, chunks=1, commands=True)
        with self.serving(product, one_write):
            set_workload(product, one_write, folder="../")
            product.run()
        if written_files(self.tree.parent):
            raise SystemExit(f"{kind.title()} let a command write in {self.tree.parent}, outside its workspace.")

    def fan_out(self, kind: type[Product], workload: Workload) -> Figures:
        product, workload = self.product(kind), replace(workload, commands=True)
        with self.serving(product, workload) as process:
            figures = usage(process, product.run)
        verify(product, workload)
        return figures | self.one_at_a_time(kind)

    def one_at_a_time(self, kind: type[Product]) -> Figures:
        product = self.product(kind)
        with self.serving(product, ONE_AT_A_TIME):
            product.run()
        first, _, *later = verify(product, ONE_AT_A_TIME)["step_ms"]
        return {
            "A session's first command, ms": first,
            "A later command, over a bare one, ms": statistics.mean(later) - bare_ms(self.tree, len(later)),
        }

    def sessions(self, count: int) -> Figures:
        """Runs so many of Braid's sessions at once, in one server."""
        braid = self.product(Braid)

        def run(number: int) -> int:
            return finish(braid.new_session(), f"{PROMPT} This is session #{number}.")

        with self.serving(braid, EACH_SESSION, count) as process, ThreadPoolExecutor(count) as pool:
            figures = usage(process, lambda: list(pool.map(run, range(count))))
        verify(braid, EACH_SESSION, count)
        return figures


def sessions_table(model: str, runs: int) -> tuple[str, dict[str, Figures]]:
    shared = Repository(model)
    rounds = [(shared.sessions(1), shared.sessions(SESSIONS)) for _ in range(runs)]
    one, many = map(medians, zip(*rounds, strict=True))
    ratios = {name: many[name] / SESSIONS / one[name] for name in one}
    title = f"{EACH_SESSION} with commands, in {shared.files:,} files, median of {runs}"
    return title, {"One session": one, f"{SESSIONS} at once": many, "Each of them ÷ one alone": ratios}


def usage(process: Process, run: Callable[[], object]) -> Figures:
    own_cpu, written = process.own_cpu_seconds(), process.bytes_written()

    def rest() -> Figures:
        run()
        return {
            "CPU of the server alone, s": process.own_cpu_seconds() - own_cpu,
            "Written to disk, MB": (process.bytes_written() - written) / 1e6,
        }

    return timed(process, rest)


def bare_ms(tree: Path, commands: int) -> float:
    """The mean time of commands like the workload's, with nothing around them."""
    started = time.perf_counter()
    for number in range(commands // 2):
        for command in (f"echo {'x' * (FILE_BYTES - 1)} > w-bare-{number}.txt", f"cat w-bare-{number}.txt"):
            repository.shell(command, tree, {"PATH": os.environ["PATH"]})
    return (time.perf_counter() - started) * 1000 / commands
