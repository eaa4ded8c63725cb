#!/usr/bin/env bash
# Installs the peers into the user's cache folder, then measures them beside Braid with no network but loopback.
# Arguments go to `python -m bench.compare`; `--install` only installs.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
cache=${XDG_CACHE_HOME:-$HOME/.cache}/braid
export PATH="$cache/node24/bin:$PATH:/usr/sbin"

if ! command -v pnpm >/dev/null || [[ $(node --version) != v24.* ]]; then
  command -v micromamba >/dev/null || { echo "dsh needs Node.js 24 and pnpm 10, or micromamba to get them." >&2; exit 1; }
  micromamba create --quiet -y -p "$cache/node24" -c conda-forge nodejs=24 pnpm=10
  hash -r
fi
if ! cmp -s bench/peers/package.json "$cache/peers/installed.json"; then
  mkdir -p "$cache/peers"
  cp bench/peers/package.json "$cache/peers/"
  pnpm --dir "$cache/peers" install --ignore-scripts --node-linker=hoisted --reporter=append-only >&2
  cp bench/peers/package.json "$cache/peers/installed.json"
fi
python=$(scripts/python-env.sh peers deepagents==0.7.32 langchain-openai 'langgraph-cli[inmem]' websockets)
# The large repository is made of these sources, once the network is gone.
scripts/toolchain.sh exec cargo fetch --locked --quiet
[ "${1:-}" != --install ] || exit 0

export PEERS_FOLDER=$cache/peers CARGO_NET_OFFLINE=true
exec unshare --user --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh \
  scripts/toolchain.sh exec "$python/python" -m bench.compare "$@"
