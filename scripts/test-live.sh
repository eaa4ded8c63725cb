#!/usr/bin/env bash
# Tests Braid against a real llama-server with a small model, in all three protocols.
# The server and the model are installed into the user's cache folder on first use.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
cache=${XDG_CACHE_HOME:-$HOME/.cache}/braid
model=$cache/SmolLM2-135M-Instruct.gguf
built=${CARGO_TARGET_DIR:-$PWD/target}/debug
export PATH="$PATH:$cache/llama/bin"

fail() {
  echo "test-live: $*" >&2
  exit 1
}

if ! command -v llama-server >/dev/null; then
  command -v micromamba >/dev/null || fail "install llama.cpp, or micromamba so that this script can."
  micromamba create --quiet -y -p "$cache/llama" -c conda-forge 'llama.cpp=*=cpu*'
fi
[ -f "$model" ] || "$(scripts/python-env.sh gguf gguf huggingface_hub safetensors)/python" scripts/live/make_model.py "$model"
cargo build --locked -p braid -p braid-testkit --bin braid --example scripted-model
cargo test --locked -p braid-models --test main --no-run

scratch=$(mktemp -d)
servers=()
trap 'kill "${servers[@]}" 2>/dev/null; rm -rf "$scratch"' EXIT

# Waits until the server that started last has logged its address, and prints that.
address_in() {
  until grep -Eo -m1 "$2" "$1" | grep -Eo 'http://[0-9.:]+'; do
    kill -0 "$!" 2>/dev/null || fail "a server did not start: $(tail -5 "$1")"
    sleep 0.1
  done
}

llama-server --model "$model" --jinja --chat-template-file scripts/live/chat.jinja --ctx-size 4096 --parallel 1 \
  --temp 0 --host 127.0.0.1 --port 0 >"$scratch/llama.log" 2>&1 &
servers+=($!)
live=$(address_in "$scratch/llama.log" 'listening on http://[0-9.:]+')/v1
"$built/examples/scripted-model" 0 scripts/live/examples.json >"$scratch/scripted.log" &
servers+=($!)
scripted=$(address_in "$scratch/scripted.log" 'http://.*')/v1

BRAID_LIVE_URL=$live cargo test --locked -p braid-models --test main -- --ignored --test-threads 1 live::

mkdir "$scratch/work"
echo apple >"$scratch/work/one.txt"
echo banana >"$scratch/work/two.txt"
echo cherry >"$scratch/work/three.txt"

# braid URL MODEL ARGUMENT...: prints the records of one run, with none of the user's settings or keys.
braid() {
  env -i PATH="$PATH" HOME="$scratch" "$built/braid" run --json --workspace "$scratch/work" --data "$scratch/data" \
    --mode read-only --base-url "$1" --model "$2" "${@:3}" 2>"$scratch/braid.log" </dev/null ||
    fail "braid failed: $(tail -5 "$scratch/braid.log")"
}
session_of() { sed -n '1s/.*"id":"\([^"]*\)".*/\1/p' <<<"$1"; }
expect() { grep -Eq "$2" <<<"$3" || fail "$1: no record matches $2 in: $3"; echo "ok: $1"; }

for provider in llama.cpp anthropic openai; do
  first=$(braid "$live" "$provider/small" "What is the capital of France?")
  expect "$provider answers" '"assistant_message".*Paris' "$first"
  second=$(braid "$live" "$provider/small" --session "$(session_of "$first")" "And what is the capital of Italy?")
  expect "$provider continues the conversation" '"assistant_message".*Rome' "$second"

  # The model is too small to call a tool unless the conversation already shows how.
  session=$(session_of "$(braid "$scripted" openai-compatible/scripted "Read the file one.txt")")
  braid "$scripted" openai-compatible/scripted --session "$session" "Read the file two.txt" >/dev/null
  third=$(braid "$live" "$provider/small" --session "$session" "Read the file three.txt")
  expect "$provider calls a tool" '"tool_call_result".*cherry' "$third"
done
