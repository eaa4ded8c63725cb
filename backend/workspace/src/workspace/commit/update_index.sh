# Brings the real index in step with the commit that followed $base: for the files in $chosen, and for any others in
# which the user has nothing staged. Otherwise their next commit would take those changes back.
# shellcheck shell=bash
: "${base:?}" "${chosen:?}" "${succeeded:?}"
set -e -o pipefail
base=$(cat "$base")
git rev-parse --quiet --verify HEAD >/dev/null || exit 0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The first line keeps the file from being empty, which awk could not tell from the next.
{ echo; git diff-index --cached --name-only "$base" --; } >"$scratch/staged"
git diff-tree -r "$base" HEAD -- |
    awk -F '\t' 'NR == FNR { staged[$0]; next } !($2 in staged) { split($1, it, " "); print it[2] " " it[4] "\t" $2 }' \
        "$scratch/staged" - >"$scratch/stale"
# Whoever committed with the real index has left nothing stale.
[ ! -s "$scratch/stale" ] || (cd "./$(git rev-parse --show-cdup)" && git update-index --index-info <"$scratch/stale")

while IFS= read -r -d '' path; do
    # The name of a file that has become a folder would stand for all that is staged in there.
    if [ -d "./$path" ] && [ ! -L "./$path" ]; then
        continue
    fi
    if [ -s "$succeeded" ] || ! git diff-tree --quiet -r "$base" HEAD -- ":(literal)$path"; then
        printf ':(literal)%s\0' "$path"
    fi
done <"$chosen" >"$scratch/paths"
[ ! -s "$scratch/paths" ] || git reset --quiet --pathspec-from-file="$scratch/paths" --pathspec-file-nul
