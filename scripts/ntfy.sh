#!/usr/bin/env bash
# Fetches conda-forge's ntfy server for the benchmark of `post`, and for the tests of wake-ups, which skip without it.
set -euo pipefail

tools=$(dirname "$0")/../.tools
[[ -x $tools/bin/ntfy ]] || micromamba create -q -y -p "$tools" -c conda-forge ntfy=2.21.0 &>/dev/null ||
    echo "No ntfy, so some tests of wake-ups will skip. To run them, install micromamba." >&2
