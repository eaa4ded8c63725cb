# Commits the files in $present and the removal of those in $absent, with $message.
# They go into an index of their own, so that a refusal leaves the real one as it was. That starts as a copy, which
# spares git from reading every file again.
# shellcheck shell=bash
: "${present:?}" "${absent:?}" "${message:?}"
set -e
for state in MERGE_HEAD:merge CHERRY_PICK_HEAD:cherry-pick; do
    # A commit would conclude it, without the rest of its files.
    [ ! -e "$(git rev-parse --git-path "${state%:*}")" ] ||
        { echo "Git cannot do a partial commit during a ${state#*:}."; exit 1; }
done
index=$(git rev-parse --git-path index)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[ ! -e "$index" ] || cp -p "$index" "$scratch/index"
export GIT_INDEX_FILE="$scratch/index"

base=$(git rev-parse --quiet --verify HEAD || git hash-object -t tree /dev/null)
git read-tree --reset -i "$base"
git update-index --force-remove -z --stdin <"$absent"
git update-index --add --replace -z --stdin <"$present"
! git diff-index --cached --quiet "$base" -- || { echo "There is nothing to commit: git has these files as they are."; exit 1; }
# If git is killed, the shell's report of that would only hide the reason.
{ git commit --file="$message" 2>&3 3>&-; } 3>&2 2>/dev/null
