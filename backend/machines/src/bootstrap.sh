#!/bin/sh
# Starts a worker on this machine, first asking for the program unless one of the right version is here.
# $1 is the protocol. $2 is the folder for all of the worker's files, if that is not to be in the user's cache.
protocol=$1
folder=${2:-${XDG_CACHE_HOME:-$HOME/.cache}/braid/worker}
sent=$folder/braid-$protocol
fits() { [ "$("$1" worker --protocol 2>/dev/null </dev/null)" = "$protocol" ]; }

if fits braid; then
  program=braid
elif fits "$sent"; then
  program=$sent
else
  echo "braid-needed $(uname -sm)"
  read -r size || exit
  (umask 077 && mkdir -p "$folder" && head -c "$size" >"$sent.$$" && chmod 700 "$sent.$$") || exit
  if ! fits "$sent.$$"; then
    echo "braid-unfit $("$sent.$$" worker --protocol 2>&1 </dev/null | head -n 1)"
    rm "$sent.$$"
    exit 1
  fi
  mv "$sent.$$" "$sent"
  program=$sent
fi
echo braid-ready
"$program" worker --folder "$folder"
