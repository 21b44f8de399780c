#!/usr/bin/env bash
# Starts a relay on loopback, pairs two throw-away homes by a printed code, and sends a message each way.
set -euo pipefail

bin=$(cd "${1:?usage: $0 DIR}" && pwd)
scratch=$(mktemp -d)
relay_pid=

clean_up() {
    for home in alice bob; do "$bin/dyad" --home "$scratch/$home" stop --force &>/dev/null || true; done
    [[ -z $relay_pid ]] || kill "$relay_pid" 2>/dev/null || true
    rm -rf "$scratch"
}
trap clean_up EXIT

# Shows a command as its person would type it, and runs it with no terminal to prompt at.
run() {
    local shown=() word
    for word in "${@:2}"; do
        [[ $word == *[\ \#]* ]] && shown+=("'$word'") || shown+=("$word")
    done
    printf '\n%s$ dyad %s\n' "$1" "${shown[*]}" >&2
    "$bin/dyad" --home "$scratch/$1" --timeout 30 "${@:2}" <<<"${input:-}"
}

printf 'relay$ dyad-relay --listen 127.0.0.1:0\n'
exec 3< <(exec "$bin/dyad-relay" --listen 127.0.0.1:0 --state-dir "$scratch/relay" 2>"$scratch/relay.log")
relay_pid=$!
read -r -t 30 relay <&3 || { cat "$scratch/relay.log" >&2 && exit 1; }
echo "$relay"

run alice invite bob --relay "$relay" --no-wait | tee "$scratch/code"
input=$(<"$scratch/code") run bob join alice

# Real people read the SAS to each other.
run alice verify bob "$("$bin/dyad" --home "$scratch/bob" verify alice </dev/null)"
run bob verify alice "$("$bin/dyad" --home "$scratch/alice" verify bob </dev/null)"

run alice send bob "The ferry leaves at nine." --wait delivered
run bob recv --count 1 | tee "$scratch/heard"
run bob send alice "I will be there." --wait delivered
run alice recv --count 1 | tee -a "$scratch/heard"

[[ $(<"$scratch/heard") == $'alice: The ferry leaves at nine.\nbob: I will be there.' ]]
printf '\nBoth messages arrived. Cleaning up.\n'
