#!/usr/bin/env bash
# Finds or installs what builds Braid's page: Rust with the wasm32 target, Trunk, wasm-bindgen, wasm-opt and wasm-split.
#
#   toolchain.sh install       install what is missing, into the user's cache folder
#   toolchain.sh extras        try to install brotli and bubblewrap, which Braid can do without
#   toolchain.sh check         succeed if nothing is missing
#   toolchain.sh page FLAG...  build the page for release, with further flags for Trunk
#   toolchain.sh exec CMD...   run a command with the toolchain first on PATH
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/braid/toolchain
export PATH="$cache/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"
# Trunk must take its helpers from PATH, and download none.
export TRUNK_OFFLINE=true TRUNK_SKIP_VERSION_CHECK=true

rust_version=1.96.0
trunk_version=0.21.14
binaryen_version=121
wasm_opt_crate_version=0.116.1
wasm_split_version=0.2.4
minimum_rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
# The command must be of the same version as the library.
bindgen_version=$(sed -n '/^name = "wasm-bindgen"$/{n;s/^version = "\(.*\)"/\1/p;}' "$root/Cargo.lock")

has() { command -v "$1" >/dev/null; }

has_rust() {
  local version libraries
  version=$(rustc --version 2>/dev/null | cut -d' ' -f2) || return 1
  libraries=$(rustc --print target-libdir --target wasm32-unknown-unknown 2>/dev/null) || return 1
  [ -d "$libraries" ] && printf '%s\n' "$minimum_rust" "$version" | sort -V -C
}

has_helpers() { has trunk && has wasm-opt; }

has_bindgen() { [ "$(wasm-bindgen --version 2>/dev/null | cut -d' ' -f2)" = "$bindgen_version" ]; }

fail() {
  echo "toolchain.sh: $*" >&2
  exit 1
}

# These tools run for seconds, so a light optimisation saves minutes overall.
cargo_install() {
  cargo install --locked --root "$cache" --debug --config profile.dev.opt-level=1 --config profile.dev.debug=false \
    --config profile.dev.debug-assertions=false "$@"
}

micromamba_install() {
  local verb=create
  if [ -d "$cache" ]; then
    # micromamba only adds to a folder that it knows as an environment.
    mkdir -p "$cache/conda-meta"
    touch "$cache/conda-meta/history"
    verb=install
  fi
  micromamba "$verb" -y -p "$cache" -c conda-forge "$@"
}

install_with_rustup() {
  if ! has_rust; then
    has rustup || fail "Braid needs rustup (https://rustup.rs) or micromamba to get Rust. Install either."
    rustup target add wasm32-unknown-unknown || true
  fi
  if ! has_rust; then
    # The default Rust is too old. Leave it as it is, and link a newer one into the cache.
    rustup toolchain install "$rust_version" --profile minimal -c clippy -c rustfmt -t wasm32-unknown-unknown
    mkdir -p "$cache/bin"
    ln -sf "$(dirname "$(rustup which --toolchain "$rust_version" rustc)")"/* "$cache/bin/"
    hash -r
  fi
  has trunk || cargo_install trunk --version "$trunk_version"
  has wasm-opt || cargo_install wasm-opt --version "$wasm_opt_crate_version"
}

install() {
  has cc || fail "Rust needs a C compiler. Install one (Debian: build-essential; macOS: xcode-select --install)."
  if ! has_rust || ! has_helpers; then
    if has micromamba; then
      micromamba_install "rust=$rust_version" "rust-std-wasm32-unknown-unknown=$rust_version" \
        "trunk=$trunk_version" "binaryen=$binaryen_version"
    else
      install_with_rustup
    fi
    hash -r
  fi
  has_bindgen || cargo_install --force wasm-bindgen-cli --version "$bindgen_version" --bin wasm-bindgen
  has wasm-split-cli || cargo_install wasm_split_cli_support --version "$wasm_split_version" --features build-binary
}

extras() {
  local wanted=(brotli:brotli)
  [ "$(uname -s)" != Linux ] || wanted+=(bubblewrap:bwrap)
  "$root/scripts/packages.sh" "${wanted[@]}" || { has micromamba && micromamba_install "${wanted[@]%:*}"; } ||
    echo "Going on without them: the page is a larger download, and without a sandbox every command asks first."
}

# Panic messages name source files, and exported pages must not carry the builder's home folder.
page() {
  local cargo_home=${CARGO_HOME:-$HOME/.cargo}
  # Cargo splits these flags at spaces.
  [[ $cargo_home == *" "* ]] || export CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS="--remap-path-prefix=$cargo_home=cargo"
  cd "$root" && trunk --log error build --release "$@"
}

case ${1:-} in
  extras) extras >&2 ;;
  install) install >&2 ;;
  check) has_rust && has_helpers && has_bindgen && has wasm-split-cli ;;
  page) page "${@:2}" ;;
  exec) exec "${@:2}" ;;
  *) fail "usage: toolchain.sh install | extras | check | page | exec COMMAND..." ;;
esac
