#!/usr/bin/env bash
# Runs a command, and posts the end of its output if it fails. It prints that only if it could not be posted, so cron
# mails only then. The exit status is the command's. In a crontab:
#     PATH=/usr/local/bin:/usr/bin:/bin
#     0 3 * * * post-on-failure.sh "$HOME/send-key" backup --all
set -uo pipefail

(($# >= 2)) || { echo "usage: $0 KEY-FILE COMMAND [ARGUMENT]..." >&2 && exit 2; }
key_file=$1
shift

# A letter holds 250,000 bytes.
output=$("$@" 2>&1 | tr -d '\0' | tail -c 200000)
status=$?
((status != 0)) || exit 0

# iconv drops what is not UTF-8, such as a character that tail has cut in two.
report=$(printf '%s failed with status %s\n%s' "$1" "$status" "$output" | iconv -c -f UTF-8 -t UTF-8)
# On standard input, the text stays out of the process list.
printf %s "$report" | dyad post --key-file "$key_file" --from "$(uname -n)" --timeout "${PATIENCE:-10m}" ||
    printf '%s\n' "$report" >&2
exit "$status"
