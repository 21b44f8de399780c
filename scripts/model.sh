#!/usr/bin/env bash
# Checks the model in Tests/Model exhaustively, and then that breaking any one of its rules gives a counterexample.
# MODEL_BOUNDS lists the searches, each as JOINERS:FAULTS.
set -euo pipefail

read -ra bounds <<<"${MODEL_BOUNDS:-2:2 1:3}"
megabytes=4000

# Each broken rule, the bounds to search, and the property that must fail.
breaks=(
    "burnt_code_is_accepted      2:2 one_joiner_per_code"
    "burn_is_not_stored          2:2 stored_joiner_keeps_key"
    "pending_is_not_stored       2:2 stored_joiner_keeps_key"
    "winner_is_refused           2:2 stored_joiner_keeps_key"
    "paired_without_confirmation 2:2 paired_joiner_is_stored"
    "joiner_switches_early       1:3 no_deadlock"
    "earlier_attempts_are_kept   1:3 agreement"
    "unknown_attempt_is_ignored  1:3 agreement"
    "reset_aborts_attempt        1:3 handshakes_are_bounded"
    "served_reset_is_obeyed      1:3 handshakes_are_bounded"
    "late_reset_is_never_served  1:3 handshakes_are_bounded"
    "late_reset_counts_as_served 1:3 agreement"
    "pairing_serves_resets       1:3 agreement"
    "reset_is_not_urgent         1:3 agreement"
)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")"/../Tests/Model/*.pml "$work"
cd "$work"

fail() {
    echo "model: $*" >&2
    exit 1
}

# check LABEL JOINERS:FAULTS EXPECTED OPTIMISATION [RULE]
check() {
    local label=$1 bound=$2 expected=$3 optimisation=$4 result states
    [[ $bound =~ ^([1-3]):([0-6])$ ]] || fail "'$bound' is not JOINERS:FAULTS, with 1 to 3 joiners and 0 to 6 faults"
    local switches=("-DJOINERS=${BASH_REMATCH[1]}" "-DFAULTS=${BASH_REMATCH[2]}" "-DBROKEN=${5:-0}")
    rm -f pan pan.* ./*.trail
    spin "${switches[@]}" -a dyad.pml >log 2>&1 || fail "spin failed: $(cat log)"
    # Every step touches shared state, so partial-order reduction would gain nothing.
    gcc "$optimisation" -w -DNOREDUCE -DNFAIR=3 "-DMEMLIM=$megabytes" -o pan pan.c
    # Cycles are sought under weak fairness, unless an assertion is to fail. Reaching the depth limit is an error.
    local cycles=()
    [[ $expected != nothing && $expected != agreement ]] || cycles=(-a -f)
    ./pan "${cycles[@]}" -b -n -m100000 -w23 >log 2>&1 || fail "the search crashed: $(cat log)"

    if grep -q '^pan:1: acceptance cycle' log; then
        result=agreement
    elif grep -q '^pan:1: assertion violated' log; then
        result=$(awk '/^pan:1: assertion violated/ { print $4 }' log)
    elif grep -q '^Full statespace search' log && grep -q 'errors: 0$' log &&
        ! grep -qE 'Search not completed|too small|out of memory|MEMLIM' log; then
        result=nothing
    else
        fail "the search of $bound was cut short: $(cat log)"
    fi
    states=$(awk '/states, stored/ { print $1 }' log)
    printf '%-28s %s %9s states   violates %s\n' "$label" "$bound" "$states" "$result"

    [[ $result != "$expected" ]] || return 0
    [[ $result == nothing ]] || spin "${switches[@]}" -t -T -B dyad.pml | grep -vE '^(ltl|Never claim) ' | uniq >&2
    fail "$label should violate $expected"
}

for bound in "${bounds[@]}"; do
    check "the protocol" "$bound" nothing -O1
done
for line in "${breaks[@]}"; do
    read -r rule bound property <<<"$line"
    check "$rule" "$bound" "$property" -O0 "$rule"
done
