#!/usr/bin/env bash
# Trunk's hook that joins the style sheets. Each apart would take a turn on the browser's six connections, ahead of the
# page's code.
set -euo pipefail

cd style
# Later sheets overrule earlier ones.
cat {tokens,base,widgets,layout,chat,composer,sandbox,consultation,trajectory,batch,timeline,preview,results,changes,dialog,attempts}.css \
  >"$TRUNK_STAGING_DIR/style.css"

cd "$TRUNK_STAGING_DIR"
hash=$(printf %08x "$(cksum <style.css | cut -d' ' -f1)")
mv style.css "style-$hash.css"
sed "s|STYLE_HASH|$hash|" index.html >index.new
mv index.new index.html
