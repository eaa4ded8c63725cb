"""Finds what `bench/peers.sh` has installed from `package.json`."""

import json
import os
import subprocess
from pathlib import Path


def find(pattern: str) -> Path:
    """The shortest match under `node_modules`, which is the plain build where a platform has several."""
    return min((Path(os.environ["PEERS_FOLDER"]) / "node_modules").glob(pattern), key=lambda path: len(str(path)))


def version(package: str) -> str:
    return str(json.loads(find(f"{package}/package.json").read_bytes())["version"])


def program_version(program: Path) -> str:
    """For a program whose package has another version than its own."""
    return subprocess.run([program, "--version"], check=True, capture_output=True, text=True).stdout.split()[-1]
