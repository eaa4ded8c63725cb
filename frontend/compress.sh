#!/bin/sh
# Puts a gzip and a brotli copy beside each file of a release build, for the server or nginx to send as it is.
set -eu

[ "$TRUNK_PROFILE" = release ] || exit 0
cd "$TRUNK_STAGING_DIR"
set -- ./*.wasm ./*.js ./*.css ./*.svg ./zh-CN.json ./*.html
for file in "$@"; do
    gzip -9 -n <"$file" >"$file.gz"
done
if command -v brotli >/dev/null; then
    brotli --best --force "$@"
else
    echo "brotli is not installed, so the page will be sent with gzip, which is about a third larger." >&2
fi
