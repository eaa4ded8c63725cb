# Brings the real index in step with the commit that followed $base: for the files in $chosen, and for any others in
# which the user has nothing staged. Otherwise their next commit would take those changes back.
# Each file is given as it is, and then as git quotes it.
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

while IFS= read -r -d '' path && IFS= read -r -d '' name; do
    # The name of a file that has become a folder would stand for all that is staged in there.
    if [ -d "./$path" ] && [ ! -L "./$path" ]; then
        continue
    fi
    if [ -s "$succeeded" ] || ! git diff-tree --quiet -r "$base" HEAD -- ":(literal)$path"; then
        printf '%s\n' "$name"
    fi
done <"$chosen" >"$scratch/wanted"
# A reset tries every path that it is given on every file, so it gets only those that still differ.
{ echo; git -c core.quotePath=true diff-index --cached --name-only --relative HEAD --; } |
    awk 'NR == FNR { differs[$0]; next } $0 in differs' - "$scratch/wanted" >"$scratch/paths"
[ ! -s "$scratch/paths" ] || git --literal-pathspecs reset --quiet --pathspec-from-file="$scratch/paths"
[ ! -s "$scratch/stale" ] || git update-index -q --unmerged --ignore-submodules --refresh
