# shellcheck shell=sh
# Runs "$@", and ends every process that came of it once standard input closes. Braid holds the other end, so that
# happens when it lets go and however it dies. On Linux this shell is a subreaper, so no descendant gets away.
# Standard error carries the exit status, then the name of each process that had to be ended.
# Nothing is opened for writing after the first line: once Braid is dead, a watched process cannot do that.
exec 3<&0 4>&2 </dev/null 2>/dev/null

# Stops the processes below $1 and adds them to $found. Killed one by one, the others would have time to react.
freeze() {
    if [ -e "/proc/$$/task/$$/children" ]; then
        children=
        for list in /proc/"$1"/task/*/children; do
            more=
            read -r more <"$list"
            children="$children $more"
        done
    else
        children=$(command -p pgrep -P "$1")
    fi
    for child in $children; do
        [ "$child" = "$watcher" ] && continue
        kill -STOP "$child" && found="$found $child"
        [ "$round" = 0 ] && read -r name <"/proc/$child/comm" && printf '%s\n' "$name" >&4
        freeze "$child"
    done
    true
}

{
    trap '' HUP PIPE TERM
    read -r watcher _ </proc/self/stat || watcher=$(exec /bin/sh -c 'echo $PPID')
    read -r _ <&3
    round=0
    while found= && freeze $$ && [ -n "$found" ] && [ "$round" -lt 500 ]; do
        # shellcheck disable=SC2086
        kill -KILL $found
        round=$((round + 1))
        command -p sleep 0.001
    done
    kill -KILL 0
} >&2 &

trap : HUP INT PIPE TERM
(exec "$@" 2>&1 3<&- 4>&-)
echo $? >&4
exec >&2
while kill -0 $!; do wait $!; done
