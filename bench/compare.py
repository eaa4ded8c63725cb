"""Measures Braid beside its peers, in turn against one scripted model. `bench/peers.sh` runs this."""

import argparse
import sys
from collections.abc import Callable, Sequence

from . import pages
from .braid import Braid
from .measure import Figures, P, Workload, measure, medians, one_client, print_table, scripted_model
from .peers.codex import Codex, UnsandboxedCodex
from .peers.deepagents import Deepagents
from .peers.dsh import Dsh
from .peers.goose import Goose
from .peers.opencode import Opencode
from .processes import hardware
from .product import Product, WithPage
from .sandboxed import Repository

CASES = ("fan-out", "sandboxed", "page")


def compare(title: str, kinds: Sequence[type[P]], runs: int, run: Callable[[type[P]], Figures]) -> None:
    """Prints a table whose last column sets Braid, the first of `kinds`, against whichever peer is best in each row."""
    results: dict[type[P], list[Figures]] = {kind: [] for kind in kinds}
    # Round by round, so that a change in the machine's load falls on all alike.
    for number in range(1, runs + 1):
        for kind, figures in results.items():
            print(f"Run {number}: {kind.title()}", file=sys.stderr)
            figures.append(run(kind))

    columns = {kind.title(): medians(figures) for kind, figures in results.items()}
    braid, *others = columns.values()
    ratios = {name: min(peer[name] for peer in others) / (own or float("nan")) for name, own in braid.items()}
    print_table(f"{title}, median of {runs}", columns | {"Best peer ÷ Braid": ratios})


def fan_out(model: str, workload: Workload, runs: int) -> None:
    kinds: list[type[Product]] = [Braid, Goose, UnsandboxedCodex, Dsh, Deepagents]
    compare(str(workload), kinds, runs, lambda kind: measure(kind, model, workload, one_client))


def sandboxed(model: str, workload: Workload, runs: int) -> None:
    kinds: list[type[Product]] = [Braid, Codex, Dsh]
    repository = Repository(model)
    for kind in kinds:
        repository.require_sandbox(kind)
    title = f"{workload} with commands, in {repository.files:,} files"
    compare(title, kinds, runs, lambda kind: repository.fan_out(kind, workload))


def page(model: str, runs: int) -> None:
    kinds: list[type[WithPage]] = [Braid, Dsh, Opencode]
    title = f"The page, {pages.WORKLOAD} at {pages.WORKLOAD.delay_ms} ms a chunk"
    compare(title, kinds, runs, lambda kind: pages.measure(kind, model))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--workload", type=Workload.parse, default=Workload(), help="NxKxT, for fan-out and sandboxed")
    parser.add_argument("--runs", type=int, default=3, help="how many runs to take the medians of")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(unknown)}")

    print(hardware())
    with scripted_model() as model:
        if "fan-out" in options.cases:
            fan_out(model, options.workload, options.runs)
        if "sandboxed" in options.cases:
            sandboxed(model, options.workload, options.runs)
        if "page" in options.cases:
            page(model, options.runs)


if __name__ == "__main__":
    main()
