#!/usr/bin/env bash
# Runs a debug server, and a page that is rebuilt and reloaded on every change. Arguments go to `braid serve`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

page_port=7421
api_port=7422
BRAID_TOKEN=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
export BRAID_TOKEN

cargo build --locked -p braid
target/debug/braid serve --no-open --port "$api_port" --allow-origin "http://127.0.0.1:$page_port" "$@" >/dev/null &
trap 'kill $! 2>/dev/null' EXIT
echo "Once the page is built, open http://127.0.0.1:$page_port/#token=$BRAID_TOKEN&api=http://127.0.0.1:$api_port"
trunk serve --address 127.0.0.1 --port "$page_port" --dist target/dev-page
