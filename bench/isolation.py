"""Times sixteen worktrees of a 5,000-file repository, made and merged, beside `cp -a`."""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path

from .braid import Braid
from .measure import Figures, control, medians, scratch
from .wide import DONE, Step, call, require

FILES = 5_000
COPIES = 16
RUNS = 5


def fill(workspace: Path) -> None:
    """Files of 4 kB, twenty to a folder, in a repository whose objects are packed."""
    generator = random.Random(1)
    for number in range(FILES):
        folder = workspace / f"m{number // 1000}/p{number // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}.txt").write_text(generator.randbytes(2000).hex() + "\n")
    git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"], ["gc", "-q"]):
        subprocess.run([*git, *arguments], cwd=workspace, check=True)


def plain_copy(workspace: Path) -> float:
    copy = workspace.with_name("copy")
    os.sync()
    started = time.perf_counter()
    subprocess.run(["cp", "-a", workspace, copy], check=True)
    elapsed = time.perf_counter() - started
    shutil.rmtree(copy)
    return elapsed * 1000


def delegate(braid: Braid, name: str, isolation: dict[str, str]) -> float:
    """A whole run, in which each sub-agent's command writes one file."""
    briefs = [f"Write {name}-{number}." for number in range(COPIES)]
    tasks = [call("task", description="Part", prompt=brief, **isolation) for brief in briefs]
    agents: list[Step] = [{"steps": [{"calls": tasks}, DONE]}]
    for number, brief in enumerate(briefs):
        agents.append({"when": brief, "steps": [{"calls": [call("bash", command=f"echo > {name}-{number}")]}, DONE]})
    control(braid, "script", {"agents": agents}, "PUT")
    with braid.serve(COPIES):
        os.sync()
        started = time.perf_counter()
        braid.run()
        elapsed = time.perf_counter() - started
    require(len(list(braid.workspace.glob(f"{name}-*"))) == COPIES, "merge every file")
    return elapsed * 1000


def one_run(braid: Braid, number: int) -> Figures:
    copy = plain_copy(braid.workspace)
    shared = delegate(braid, f"shared{number}", {})
    isolated = delegate(braid, f"isolated{number}", {"isolation": "worktree"})
    return {
        "One `cp -a`, ms": copy,
        "The run in one workspace, ms": shared,
        "The run in worktrees, ms": isolated,
        "That run, in times `cp -a`": isolated / copy,
    }


def table(model: str) -> tuple[str, dict[str, Figures]]:
    braid = scratch(Braid, model)
    fill(braid.workspace)
    runs = [one_run(braid, number) for number in range(RUNS)]
    return f"{COPIES} sub-agents, {FILES:,} files, median of {RUNS}", {"Braid": medians(runs)}
