"""Measures Braid alone: `python3 -m bench.alone [CASE...]`."""

import argparse

from . import batch, commands, features, isolation, large, load, sandboxed, wide
from .braid import Braid
from .measure import Workload, measure, medians, one_client, print_table, scripted_model
from .processes import hardware

CASES = ("fan-out", "crowd", "stall", "wide", "features", "batch", "commands", "sessions", "worktrees", "large")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--workload", type=Workload.parse, default=Workload(), help="NxKxT, for fan-out")
    parser.add_argument(
        "--runs", type=int, default=5, help="how many runs of fan-out or sessions to take the medians of"
    )
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(unknown)}")

    print(hardware())
    with scripted_model() as model:
        if "fan-out" in options.cases:
            runs = [measure(Braid, model, options.workload, one_client) for _ in range(options.runs)]
            print_table(f"{options.workload}, median of {options.runs}", {"Braid": medians(runs)})
        if "crowd" in options.cases:
            crowd = load.Crowd()
            figures = measure(Braid, model, load.CROWD, crowd.run)
            kept = {name: figures[name] for name in list(figures)[:4]}
            print_table(
                f"{load.CROWD} at 20 chunks a second, {load.CLIENTS} clients", {"Braid": kept | crowd.latency()}
            )
        if "stall" in options.cases:
            runs_by_name = {"One client": one_client, "And a stalled one": load.beside_a_stalled_client}
            columns = {name: measure(Braid, model, load.FLOOD, run) for name, run in runs_by_name.items()}
            print_table(str(load.FLOOD), columns)
        if "wide" in options.cases:
            print_table("Milliseconds", wide.columns(model))
        if "features" in options.cases:
            print_table("Milliseconds", features.columns(model))
        if "batch" in options.cases:
            print_table("A batch", batch.columns(model))
        if "commands" in options.cases:
            print_table(*commands.columns(model))
        if "sessions" in options.cases:
            print_table(*sandboxed.sessions_table(model, options.runs))
        if "worktrees" in options.cases:
            print_table(*isolation.table(model))
        if "large" in options.cases:
            print_table("Calls in one reply: CPU, s", large.calls_columns(model))
            print_table("Memory", {"Braid": large.memory(model)})


if __name__ == "__main__":
    main()
