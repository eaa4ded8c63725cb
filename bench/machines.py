"""Times a sub-agent in a pod beside one in a worktree here. `make bench-machines` runs this in its own cluster."""

import os
import statistics
from typing import Any

from .braid import Braid, start, subscribe
from .isolation import FILES, fill
from .measure import Figures, control, medians, print_table, scratch, scripted_model
from .processes import Process, bytes_sent, hardware
from .wide import BRIEF, DONE, Step, call, records, require

RUNS = 3
STEPS = 40
CROWD = 32
# The bridge between the API server and the nodes, which `scripts/cluster.sh` makes.
BRIDGE = "switch"


def config(machine: str) -> str:
    """The cluster enforces no NetworkPolicy, so in any other mode a command would ask."""
    table = f"kind = 'kubernetes'\nimage = '{os.environ['BRAID_TEST_IMAGE']}'\nresources.requests.cpu = '10m'"
    return f"mode = 'full'\nsub_agent_machine = '{machine}'\n[machines.pods]\n{table}\n"


def delegate(braid: Braid, count: int, calls: list[Step]) -> list[Any]:
    """Has so many sub-agents each make these calls, one a step, and gives the session's records."""
    tasks = [call("task", description="Part", prompt=BRIEF, isolation="worktree")] * count
    steps = [{"calls": [one]} for one in calls]
    agents = [{"steps": [{"calls": tasks}, DONE]}, {"when": BRIEF, "steps": [*steps, DONE]}]
    control(braid, "script", {"agents": agents}, "PUT")
    events = subscribe(session := braid.new_session())
    start(session)
    found = records(events)
    results = [record for record in found if record["type"] == "tool_call_result"]
    require(len(results) == count * (len(calls) + 1), "answer every call")
    require(not any(result.get("is_error") for result in results), f"run every call: {results}")
    return found


def one_sub_agent(braid: Braid, number: int) -> Figures:
    kinds = {
        "A `read_file`, ms": [call("read_file", file_path=f"m0/p0/f{step % 20}.txt") for step in range(STEPS)],
        "A `write_file`, ms": [call("write_file", file_path=f"{number}/{n}", content=str(n)) for n in range(STEPS)],
        "An empty command, ms": [call("bash", command=f"true {step}") for step in range(STEPS)],
        "A command that writes a file, ms": [call("bash", command=f"echo {n} > {number}/c{n}") for n in range(STEPS)],
    }
    sent = bytes_sent(BRIDGE)
    found = delegate(braid, 1, [call("bash", command="true"), *(one for calls in kinds.values() for one in calls)])
    sent = bytes_sent(BRIDGE) - sent
    called = [record["at"] for record in found if record["type"] == "tool_call"]
    ended = [record["at"] for record in found if record["type"] == "tool_call_result"]
    figures = {"From `task` to the end of a first command, ms": ended[0] - called[0]}
    times = [end - begin for begin, end in zip(called[2:], ended[1:-1], strict=True)]
    for index, name in enumerate(kinds):
        figures[name] = statistics.mean(times[index * STEPS : (index + 1) * STEPS])
    return figures | {"Sent to the nodes, MB": sent / 1e6}


def crowd(braid: Braid, process: Process) -> Figures:
    cpu = process.cpu_seconds()
    found = delegate(braid, CROWD, [call("bash", command="true")])
    return {
        f"{CROWD} sub-agents that each run a command, s": (found[-1]["at"] - found[0]["at"]) / 1000,
        "The server's CPU for them, s": process.cpu_seconds() - cpu,
        "Its peak memory, MiB": process.mebibytes("VmHWM"),
    }


def measure(model: str, machine: str) -> Figures:
    braid = scratch(Braid, model)
    fill(braid.workspace)
    (braid.home / ".config/braid").mkdir(parents=True)
    (braid.home / ".config/braid/config.toml").write_text(config(machine))
    with braid.serve(CROWD, {"KUBECONFIG": os.environ["KUBECONFIG"]}) as process:
        return medians([one_sub_agent(braid, number) for number in range(RUNS)]) | crowd(braid, process)


def main() -> None:
    print(hardware())
    with scripted_model() as model:
        columns = {"In a worktree here": measure(model, "local"), "In a pod": measure(model, "pods")}
    print_table(f"{FILES:,} files of 4 kB", columns)


if __name__ == "__main__":
    main()
