"""Times real commands inside Braid and outside it, in a real tree: the sources of Braid's own dependencies."""

import json
import os
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from .braid import Braid, start, subscribe
from .measure import Figures, scratch
from .repository import COMMIT, PROJECT, create, shell
from .wide import DONE, call, records, require, set_replies

RUNS = 5
TOOLCHAIN_HOMES = {"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup"}


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    # Puts the tree back as the command expects it.
    reset: str = "true"
    # The pause before each chunk of the reply. A new session meanwhile searches the tree for `.env` files.
    delay_ms: int = 200


CASES = [
    Case("A session's first command", "true", delay_ms=0),
    Case("`git checkout` of 100 files", "git checkout -q changes-100", "git checkout -q main"),
    Case("`git checkout` of 2,000 files", "git checkout -q changes-2000", "git checkout -q main"),
    Case("`npm ci`", "cd web && npm ci --offline --no-audit --no-fund --cache cache", "rm -rf web/node_modules"),
    Case("`cargo build`", "cd project && cargo build --offline -q -p braid-shared", "rm -rf project/target"),
]


def environment() -> dict[str, str]:
    """What both sides need to find the toolchain, though Braid's home is a scratch one."""
    homes = {name: os.environ.get(name, str(Path.home() / folder)) for name, folder in TOOLCHAIN_HOMES.items()}
    return {"PATH": os.environ["PATH"], **homes}


def prepare(tree: Path) -> int:
    """Makes a repository with two more branches, a Rust project and a Node project. Returns its number of files."""
    shell(f"mkdir project web; git -C '{PROJECT}' archive HEAD | tar x -C project; cp project/e2e/package* web", tree)
    shell("npm ci --cache cache; echo 'Signature: 8a477f597d28d172789f06886806bc55' > cache/CACHEDIR.TAG", tree / "web")
    (tree / "web/.gitignore").write_text("node_modules\ncache\n")
    files = create(tree)
    for count in (100, 2000):
        change = f"git ls-files 'vendor/*.rs' | awk 'NR % 3 == 0 && ++n <= {count}' | xargs sed -i '1i // Changed.'"
        shell(f"git checkout -qb changes-{count} main; {change}; {COMMIT}", tree)
    shell("git gc -q", tree)
    return files


def bare(braid: Braid, case: Case) -> float:
    started = time.perf_counter()
    shell(case.command, braid.workspace, environment() | {"HOME": str(braid.home)})
    return (time.perf_counter() - started) * 1000


def inside(braid: Braid, case: Case) -> float:
    """From the call to its result, in a new session."""
    calls = [call("bash", command=case.command, timeout=600)]
    set_replies(braid, {"text": "Running it.", "delay_ms": case.delay_ms, "calls": calls}, DONE)
    events = subscribe(session := braid.new_session())
    start(session)
    by_type = {record["type"]: record for record in records(events)}
    result = by_type["tool_call_result"]
    require(result.get("exit_code") == 0, f"run {case.command}: {json.dumps(result)}")
    return float(result["at"] - by_type["tool_call"]["at"])


def columns(model: str) -> tuple[str, dict[str, Figures]]:
    braid, empty = scratch(Braid, model), scratch(Braid, model)
    files = prepare(braid.workspace)
    outside: Figures = {}
    within: Figures = {}
    first = Case("A session's first command, in an empty folder", "true", delay_ms=0)
    for product, cases in ((empty, [first]), (braid, CASES)):
        with product.serve(1, environment()):
            for case in cases:
                times: list[list[float]] = [[], []]
                for _ in range(RUNS):
                    for side, run in zip(times, (bare, inside), strict=True):
                        # Git reads again every file that changed in the second in which it wrote its index.
                        shell(f"{case.reset}; sleep 1; git status || true; sync", product.workspace)
                        side.append(run(product, case))
                outside[case.name], within[case.name] = map(statistics.median, times)
    ratios = {name: within[name] / outside[name] for name in outside}
    return f"Milliseconds in {files:,} files, median of {RUNS}", {"Bare": outside, "In Braid": within, "Ratio": ratios}
