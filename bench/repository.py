"""A large, real repository to work in: the sources of Braid's own dependencies."""

import shutil
import subprocess
from pathlib import Path

PROJECT = Path(__file__).parent.parent
FILES = 50_000
COMMIT = "git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0 commit -qam Change"


def shell(script: str, folder: Path, env: dict[str, str] | None = None) -> bytes:
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=env, check=True, capture_output=True).stdout


def create(tree: Path) -> int:
    """Commits what `tree` holds, with enough copies of the sources to reach `FILES`. Returns its number of files."""
    shell(f"cargo vendor --locked '{tree}/vendor'", PROJECT)
    sources = sum(path.is_file() for path in (tree / "vendor").rglob("*"))
    for copy in range(1, -(-FILES // sources)):
        shutil.copytree(tree / "vendor", tree / f"vendor-{copy}", symlinks=True)
    shell(f"git init -qb main; git add .; {COMMIT}; git gc -q", tree)
    return len(shell("git ls-files", tree).splitlines())
