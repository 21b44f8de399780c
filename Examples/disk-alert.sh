#!/bin/sh
# Tells a contact when a disk is nearly full. It prints nothing unless the alert was not delivered, so cron mails only
# then. In a crontab:
#     PATH=/usr/local/bin:/usr/bin:/bin
#     0 * * * * disk-alert.sh phone / 90
set -eu

usage="usage: $0 NAME PATH PERCENT"
contact=${1:?$usage} path=${2:?$usage} limit=${3:?$usage}
case $limit in *[!0-9]*) echo "$usage" >&2 && exit 2 ;; esac

report=$(df --output=pcent -- "$path")
used=$(printf %s "$report" | tr -dc 0-9)
[ "$used" -ge "$limit" ] || exit 0

# On standard input, the text stays out of the process list. After a timeout (status 3) the daemon keeps trying.
printf '%s: %s is %s%% full' "$(uname -n)" "$path" "$used" |
    dyad send --require-verified --wait delivered --timeout "${PATIENCE:-2m}" -- "$contact"
