"""Checks ATIF files against the `atif` package, and that every reference in them resolves.

Usage: python3 scripts/check_atif.py FILE...
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from atif import Trajectory
from pydantic import ValidationError


def tree(trajectory: Trajectory) -> Iterator[Trajectory]:
    """A trajectory and all that are embedded in it."""
    yield trajectory
    for child in trajectory.subagent_trajectories or []:
        yield from tree(child)


def problems(trajectory: Trajectory) -> Iterator[str]:
    """What is wrong with one trajectory's version, references and totals."""
    if trajectory.schema_version != "ATIF-v1.8":
        yield f"its version is {trajectory.schema_version}"
    referred: list[str | None] = []
    for step in trajectory.steps:
        calls = {call.tool_call_id for call in step.tool_calls or []}
        for result in step.observation.results if step.observation else []:
            if result.source_call_id is not None and result.source_call_id not in calls:
                yield f"step {step.step_id} answers an unknown call, {result.source_call_id}"
            referred += [ref.trajectory_id for ref in result.subagent_trajectory_ref or []]
    embedded = [child.trajectory_id for child in trajectory.subagent_trajectories or []]
    if Counter(referred) != Counter(embedded):
        yield f"it refers to {referred} and embeds {embedded}"
    sent = sum(step.metrics.prompt_tokens or 0 for step in trajectory.steps if step.metrics)
    totals = trajectory.final_metrics
    if totals and totals.total_prompt_tokens != sent:
        yield f"its steps sent {sent} tokens, and its total says {totals.total_prompt_tokens}"


def check(path: Path) -> bool:
    """Prints what one file holds, or what is wrong with it."""
    try:
        root = Trajectory.model_validate_json(path.read_bytes(), strict=True)
    except (OSError, ValidationError) as error:
        print(f"{path}: {error}", file=sys.stderr)
        return False
    everyone = list(tree(root))
    found = [f"{each.trajectory_id}: {problem}" for each in everyone for problem in problems(each)]
    if len({each.trajectory_id for each in everyone}) < len(everyone):
        found.append("two trajectories share an id")
    for problem in found:
        print(f"{path}: {problem}", file=sys.stderr)
    if not found:
        print(f"{path}: valid, with {len(everyone) - 1} sub-agents")
    return not found


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    results = [check(Path(name)) for name in sys.argv[1:]]
    sys.exit(0 if all(results) else 1)
