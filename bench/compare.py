"""Measures Braid beside its peers, in turn against one scripted model. `bench/peers.sh` runs this."""

import argparse
import sys
from importlib.metadata import version

from .braid import Braid
from .measure import Figures, Workload, measure, medians, one_client, print_table, scripted_model
from .peers import dsh
from .peers.deepagents import Deepagents
from .processes import hardware
from .product import Product


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", type=Workload.parse, default=Workload(), help="NxKxT")
    parser.add_argument("--runs", type=int, default=3, help="how many runs to take the medians of")
    options = parser.parse_args()

    products: dict[str, type[Product]] = {
        "Braid": Braid,
        f"dsh {dsh.version()}": dsh.Dsh,
        f"deepagents {version('deepagents')}": Deepagents,
    }
    runs: dict[str, list[Figures]] = {name: [] for name in products}
    with scripted_model() as model:
        # Round by round, so that a change in the machine's load falls on all alike.
        for number in range(1, options.runs + 1):
            for name, kind in products.items():
                print(f"Run {number}: {name}", file=sys.stderr)
                runs[name].append(measure(kind, model, options.workload, one_client))

    columns = {name: medians(figures) for name, figures in runs.items()}
    braid, *peers = columns.values()
    ratios = {name: min(peer[name] for peer in peers) / (own or float("nan")) for name, own in braid.items()}
    print(hardware())
    print_table(f"{options.workload}, median of {options.runs}", columns | {"Better peer ÷ Braid": ratios})


if __name__ == "__main__":
    main()
