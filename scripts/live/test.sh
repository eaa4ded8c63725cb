#!/usr/bin/env bash
# Tests Braid against a real llama-server with a small model, in all three protocols.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/../.."
built=${CARGO_TARGET_DIR:-$PWD/target}/debug
if [ -z "${BRAID_LIVE_URL:-}" ]; then
  cargo test --locked --workspace --test main --no-run
  exec scripts/live/with-model.sh 4096 scripts/live/test.sh
fi

cargo test --locked --workspace --test main -- --ignored --test-threads 1 live::

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/work"
echo cherry >"$scratch/work/fruit.txt"

fail() {
  echo "test-live: $*" >&2
  exit 1
}

# braid PROVIDER ARGUMENT...: prints the records of one run, with none of the user's settings or keys.
braid() {
  env -i PATH="$PATH" HOME="$scratch" "$built/braid" run --json --workspace "$scratch/work" --data "$scratch/data" \
    --mode read-only --base-url "$BRAID_LIVE_URL" --model "$1/small" "${@:2}" 2>"$scratch/braid.log" </dev/null ||
    fail "braid failed: $(tail -5 "$scratch/braid.log")"
}
session_of() { sed -n '1s/.*"id":"\([^"]*\)".*/\1/p' <<<"$1"; }
expect() { grep -Eq "$2" <<<"$3" || fail "$1: no record matches $2 in: $3"; echo "ok: $1"; }

for provider in llama.cpp anthropic openai; do
  first=$(braid "$provider" "Read the file $scratch/work/fruit.txt")
  expect "$provider calls a tool" '"tool_call_result".*cherry' "$first"
  second=$(braid "$provider" --session "$(session_of "$first")" "Which fruit did the file name?")
  expect "$provider continues the conversation" '"assistant_message".*[Cc]herry' "$second"
done

cat >"$scratch/work/tickets.csv" <<'END'
id;ticket
1;My laptop arrived late. Please refund 19 dollars.
2;The phone is cracked. Please refund 240 dollars.
3;This router is slow. Please refund 75 dollars.
END
cat >"$scratch/config.toml" <<'END'
[agents.extractor]
description = "Answers from its brief alone"
prompt = "Extract the facts that you are asked for."
tools = []
END
schema='{"properties": {"product": {"type": "string"}, "refund": {"type": "number"}}, "required": ["product", "refund"]}'
env -i PATH="$PATH" HOME="$scratch" "$built/braid" batch --workspace "$scratch/work" --data "$scratch/data" \
  --config "$scratch/config.toml" --base-url "$BRAID_LIVE_URL" --model llama.cpp/small --agent extractor \
  --items-file tickets.csv --schema "$schema" --output refunds.csv \
  'Extract the product and the refund from this ticket: {ticket}' >/dev/null 2>"$scratch/braid.log" </dev/null ||
  fail "braid batch failed: $(tail -5 "$scratch/braid.log")"
table=$(cut -d, -f1,3- "$scratch/work/refunds.csv" | tr '\n' ' ')
expect "a batch fills a table" '^id,product,refund,error 1,[Ll]aptop,19(\.0+)?, 2,[Pp]hone,240(\.0+)?, 3,[Rr]outer,75(\.0+)?, $' "$table"
