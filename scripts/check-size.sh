#!/usr/bin/env bash
# Fails if the page's main WebAssembly module and scripts, compressed with brotli, outgrow the first load's budget.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../dist"

limit=420000
bytes=$(cat ./*-main_bg.wasm.br ./*.js.br | wc -c | tr -d " ")
echo "First load: $bytes bytes of at most $limit."
[ "$bytes" -le "$limit" ]
