# shellcheck shell=sh
# Arguments: the seconds between SIGTERM and SIGKILL, or 0 for no SIGTERM; then a program and its arguments.
# Runs the program, and ends every process that came of it once the socket on descriptor 3 closes. Braid holds the
# other end, so that happens when it lets go and however it dies. On Linux this shell is a subreaper, so no descendant
# gets away. Braid is sent the exit status, then the name of each process that had to be ended.

# The standard streams are the program's, and wait on 4 to 6. Nothing is opened for writing after this line: once
# Braid is dead, a watched process cannot do that.
exec 4<&0 5>&1 6>&2 </dev/null >/dev/null 2>&1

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
        [ "$round" = 0 ] && read -r name <"/proc/$child/comm" && printf '%s\n' "$name" >&3
        freeze "$child"
    done
    true
}

trap '' HUP PIPE TERM
{
    exec 4<&- 5>&- 6>&-
    read -r watcher _ </proc/self/stat || watcher=$(exec /bin/sh -c 'echo $PPID')
    read -r _ <&3
    if [ "$1" != 0 ]; then
        kill -TERM 0
        command -p sleep "$1"
    fi
    round=0
    while found= && freeze $$ && [ -n "$found" ] && [ "$round" -lt 500 ]; do
        # shellcheck disable=SC2086
        kill -KILL $found
        round=$((round + 1))
        command -p sleep 0.001
    done
    kill -KILL 0
} &

# Unlike an ignored signal, a caught one has its default again in the program.
trap : HUP INT PIPE TERM
shift
(exec "$@" <&4 >&5 2>&6 3<&- 4<&- 5>&- 6>&-)
echo $? >&3
exec 4<&- 5>&- 6>&-
while kill -0 $!; do wait $!; done
