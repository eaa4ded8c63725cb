#!/usr/bin/env bash
# Trunk's hook that builds the page's WebAssembly. Trunk cannot do that itself, because the module is split: what is
# marked with `on_demand!` becomes files of its own, which the page fetches when it first needs them.
set -euo pipefail

if [ "$TRUNK_PROFILE" = release ]; then profile=page folder=page; else profile=dev folder=debug; fi
target=wasm32-unknown-unknown
cargo rustc --locked -p braid-frontend --target "$target" --profile "$profile" -- -C link-arg=--emit-relocs

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
wasm-split-cli "${CARGO_TARGET_DIR:-target}/$target/$folder/braid_frontend.wasm" "$work"
cd "$work"
# The other parts call the main one through the linker's exports.
wasm-bindgen main.wasm --out-dir . --target web --no-typescript --no-demangle --keep-lld-exports
rm main.wasm

if [ "$profile" = page ]; then
  for module in *.wasm; do
    # These parameters keep like functions alike and side by side, which brotli compresses best.
    wasm-opt "$module" -o "$module" -Oz --enable-bulk-memory --enable-nontrapping-float-to-int --strip-producers \
      --skip-pass=merge-similar-functions --one-caller-inline-max-function-size=0 \
      --flatten --rereloop -Oz -Oz --reorder-functions-by-name
  done
fi

# The parts only fit those of the same build, so they share one hash.
hash=$(printf %08x "$(cat ./* | cksum | cut -d' ' -f1)")
for module in *.wasm; do
  mv "$module" "$TRUNK_STAGING_DIR/$hash-$module"
done
for script in *.js; do
  sed -E "s#(from |URL\()\"\./#\1\"./$hash-#" "$script" >"$TRUNK_STAGING_DIR/$hash-$script"
done
sed "s|BUILD_HASH|$hash|" "$TRUNK_STAGING_DIR/index.html" >index.html
mv index.html "$TRUNK_STAGING_DIR"
