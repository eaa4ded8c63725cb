"""Gives small jobs to a real model through `braid run`, and prints successes, steps and tokens."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .jobs import JOBS, Job, Result

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target"))
BRAID = os.environ.get("BRAID_EXECUTABLE", str(TARGET / "debug/braid"))
TRANSCRIPTS = TARGET / "eval"
# Its path is in the prompt, so a random one would make runs differ.
WORKSPACE = TRANSCRIPTS / "project"
# This ends a model that goes round in circles.
CONFIG = "[budget]\ntokens = 60_000\n"


@dataclass(frozen=True)
class Score:
    is_done: bool
    steps: int
    tokens: int


def lay_out(job: Job) -> None:
    shutil.rmtree(WORKSPACE, ignore_errors=True)
    for name, content in {**job.files, ".braid/config.toml": CONFIG}.items():
        (WORKSPACE / name).parent.mkdir(parents=True, exist_ok=True)
        (WORKSPACE / name).write_bytes(content.encode() if isinstance(content, str) else content)


def score(job: Job, records: list[dict[str, Any]]) -> Score:
    def of_type(name: str) -> list[dict[str, Any]]:
        return [record for record in records if record["type"] == name]

    replies, calls = of_type("assistant_message"), of_type("tool_call")
    tasks = {call["tool_call_id"] for call in calls if call["tool_name"] == "task"}
    ended = [result for result in of_type("tool_call_result") if result["tool_call_id"] in tasks]
    reports = [result["result"] for result in ended if not result.get("is_error")]
    answers = [reply.get("text", "") for reply in replies if "sub_agent_task_id" not in reply]
    is_complete = of_type("run_finished")[-1]["outcome"] == "completed"
    events = {record["type"] for record in records}
    usages = [reply.get("usage", {}) for reply in replies]
    return Score(
        is_done=is_complete and job.is_done(Result(WORKSPACE, answers[-1], reports, events)),
        steps=len(calls),
        tokens=sum(usage.get("input", 0) + usage.get("output", 0) for usage in usages),
    )


def attempt(job: Job, flags: list[str]) -> Score:
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(job)
        braid = [BRAID, "--workspace", str(WORKSPACE), "--data", f"{scratch}/data", "--mode", "sandbox", *flags]
        run = subprocess.run([*braid, "run", "--json"], input=job.prompt, capture_output=True, text=True, check=False)
        records = [json.loads(line) for line in run.stdout.split("\n") if line]
        if not any(record["type"] == "assistant_message" for record in records):
            raise SystemExit(f"The model did not answer.\n{run.stderr}")
        transcript = subprocess.run(
            [*braid, "export", records[0]["id"], "--format", "markdown"], capture_output=True, check=True
        )
        (TRANSCRIPTS / f"{job.name}.md").write_bytes(transcript.stdout)
        return score(job, records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags, such as --effort, go to braid.")
    parser.add_argument("--model", metavar="PROVIDER/NAME", help="default: the small model at BRAID_LIVE_URL")
    parser.add_argument("--job", action="append", choices=[job.name for job in JOBS], help="default: all")
    options, flags = parser.parse_known_args()
    if options.model:
        flags += ["--model", options.model]
    else:
        flags += ["--model", "llama.cpp/granite-4.0-350m", "--base-url", os.environ["BRAID_LIVE_URL"]]

    TRANSCRIPTS.mkdir(parents=True, exist_ok=True)
    print("| Job | Done | Steps | Tokens |\n|---|---|--:|--:|")
    scores = []
    for job in JOBS:
        if job.name in (options.job or [job.name]):
            scores.append(last := attempt(job, flags))
            print(f"| {job.name} | {'yes' if last.is_done else 'no'} | {last.steps} | {last.tokens:,} |", flush=True)
    done = sum(score.is_done for score in scores)
    steps, tokens = sum(score.steps for score in scores), sum(score.tokens for score in scores)
    print(f"| All | {done} of {len(scores)} | {steps} | {tokens:,} |\n\nThe transcripts are in {TRANSCRIPTS}.")


if __name__ == "__main__":
    main()
