#!/usr/bin/env bash
# smoke.sh BRAID_BINARY PYTHON: runs the demo from a scratch folder, and checks its HTML and ATIF exports.
set -euo pipefail

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$1" "$scratch/braid"
cd "$scratch"
braid() { env -i PATH="$PATH" HOME="$scratch" ./braid "$@" </dev/null; }

# Without a sandbox the demo's commands would ask, and nobody is here to answer.
mode=full
if [[ $(braid doctor) == *"ok    sandbox"* ]]; then mode=sandbox; fi
braid run --model demo/scripted --mode "$mode" "Analyse sales.csv" | grep 'Revenue was'
session=$(braid sessions | cut -d' ' -f1)
braid export "$session" --output run.html
grep -q 'data:application/wasm;base64,AGFzbQ' run.html
braid export "$session" --output run.json
"$2" "$scripts/check_atif.py" run.json
