#!/usr/bin/env bash
# python-env.sh NAME REQUIREMENT...: installs Python packages into a cached environment, and prints its bin folder.
set -euo pipefail

folder=${XDG_CACHE_HOME:-$HOME/.cache}/braid/python-$1
if [ "$(cat "$folder/requirements" 2>/dev/null)" != "${*:2}" ]; then
  python3 -m venv --clear "$folder" >&2
  "$folder/bin/pip" install --quiet "${@:2}" >&2
  echo "${*:2}" >"$folder/requirements"
fi
echo "$folder/bin"
