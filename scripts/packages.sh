#!/usr/bin/env bash
# Installs the Debian packages that are missing. Each argument is PACKAGE, or PACKAGE:COMMAND if a command shows it.
# Without apt, or without the right to use it, this names what to install and fails.
set -euo pipefail

missing=()
for wanted in "$@"; do
  case $wanted in
    *:*) PATH=$PATH:/usr/sbin command -v "${wanted#*:}" >/dev/null || missing+=("${wanted%:*}") ;;
    *) ! command -v dpkg >/dev/null || dpkg -s "$wanted" >/dev/null 2>&1 || missing+=("$wanted") ;;
  esac
done
[ ${#missing[@]} -gt 0 ] || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
[ "$(id -u)" = 0 ] || apt=(sudo -n "${apt[@]}")
if ! "${apt[@]}" update 2>/dev/null || ! "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null; then
  echo "Missing: ${missing[*]}. On Debian: sudo apt-get install ${missing[*]}" >&2
  exit 1
fi
