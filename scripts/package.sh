#!/usr/bin/env bash
# Packs what `make build` made into two archives in target/package: the binary, and the static site.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

version=$(target/release/braid --version | cut -d' ' -f2)
binary=braid-$version-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
site=braid-site-$version

rm -rf target/package
mkdir -p "target/package/$binary"
cp target/release/braid LICENSE "target/package/$binary/"
cp -R dist "target/package/$site"
cd target/package
for folder in "$binary" "$site"; do
  tar -czf "$folder.tar.gz" "$folder"
  rm -r "$folder"
  echo "target/package/$folder.tar.gz"
done
