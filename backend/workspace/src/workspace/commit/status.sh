# Lists what git knows of the files in $quoted, one fact a line: its kind, its values and a path, with tabs between.
# The same files are in $present, unless they are gone, and the folders above them are in $folders.
# shellcheck shell=bash
: "${quoted:?}" "${present:?}" "${folders:?}"
git rev-parse --git-dir >/dev/null || exit
base=$(git rev-parse --quiet --verify HEAD || git hash-object -t tree /dev/null)
printf 'base\t%s\n' "$base"

facts() { awk -F '\t' -v kind="$1" 'NR == FNR { asked[$0]; next } $NF in asked { print kind "\t" $0 }' "$quoted" -; }
list() { git -c core.quotePath=true "$@" 2>/dev/null; }
compare() { list diff --relative --no-renames --no-ext-diff --no-textconv --no-abbrev --ignore-submodules "$@"; }

list ls-files --stage | facts indexed
# With the index, one path in a submodule would end the whole check.
list check-ignore --no-index --stdin <"$present" | facts matched
list ls-files --stage | awk -F '\t' '/^160000/ { print "repository\t" $2 }'
while IFS= read -r -d '' folder && IFS= read -r -d '' name; do
    [ ! -e "./$folder/.git" ] || printf 'repository\t%s\n' "$name"
done <"$folders"

# A filter that has to write, as that of Git LFS may, makes a comparison fail.
set -o pipefail
compare --numstat --cached "$base" | facts staged
compare --numstat | facts unstaged
compare --numstat "$base" | facts uncommitted && compare --raw "$base" | facts raw && echo compared
true
