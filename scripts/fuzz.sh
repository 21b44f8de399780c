#!/usr/bin/env bash
# Builds the targets of Tests/FuzzTests with libFuzzer and AddressSanitizer, and runs those named, or all.
set -euo pipefail
cd "$(dirname "$0")/.."

swift=${SWIFT:-swift}
out=.build/fuzz
export FUZZ_SECONDS=${FUZZ_SECONDS:-300}
# Swift's own crash handler would end the process before libFuzzer has saved the input.
export SWIFT_BACKTRACE=enable=no

build() {
    # The compiler heeds only its last -sanitize, so that one names both.
    # This also links the two programs, unasked, and there libFuzzer's main meets theirs.
    "$swift" build -c release --scratch-path $out --target FuzzTests --sanitize=address \
        -Xswiftc -sanitize=fuzzer,address -Xcc -fsanitize=fuzzer-no-link -Xswiftc -enable-testing \
        -Xswiftc -use-ld=lld -Xlinker --allow-multiple-definition
    # SwiftPM links the programs' modules only into a test runner, which has a main of its own.
    mapfile -t objects < <(grep -ho '/[^"]*\.swift\.o' $out/release/*.build/output-file-map.json)
    for object in "${objects[@]}" "$out"/release/CSystem.build/*.o; do
        [[ ! -e $object ]] || printf '"%s"\n' "$object"
    done >$out/objects
    # shellcheck disable=SC2016 # $ORIGIN is for the loader.
    "${swift}c" -sanitize=fuzzer,address -use-ld=lld @$out/objects -lsodium -lssl -lcrypto \
        -Xlinker --export-dynamic-symbol=LLVMFuzzerMutate -Xlinker -rpath -Xlinker '$ORIGIN' -o $out/dyad-fuzz
    [[ ! -e .deps/lib/libcrypto.so.3 ]] || cp -L --remove-destination .deps/lib/lib{ssl,crypto}.so.3 $out/
}

run() {
    local folder=.fuzz/$1 status=0
    mkdir -p "$folder"/{corpus,findings}
    FUZZ_TARGET=$1 FUZZ_SEEDS=$folder/corpus .build/fuzz/dyad-fuzz "$folder/corpus" -max_total_time="$FUZZ_SECONDS" \
        -max_len=20000 -len_control=100 -timeout=20 -print_final_stats=1 \
        -artifact_prefix="$folder/findings/" &>"$folder/log" || status=$?
    awk -v name="$1" '/^#[0-9]+.* cov: / { edges = $4; if ($2 == "INITED") start = $4 }
        /^stat::number_of_executed_units/ { runs = $2 }
        END { printf "%-10s %9d runs %6d edges, from %d\n", name, runs, edges, start }' "$folder/log"
    ((status)) || return 0
    echo "$1 FAILED, see $folder/log: $(grep -m 3 -hE 'breaks the property|^SUMMARY|Test unit written' "$folder/log")"
    return 1
}

build
known=$(env -u FUZZ_TARGET $out/dyad-fuzz)
for name in "$@"; do
    grep -qxF -- "$name" <<<"$known" || { echo "there is no target '$name'; choose from: ${known//$'\n'/ }" >&2 && exit 2; }
done
export -f run
# shellcheck disable=SC2016 # $1 is for the inner shell.
xargs -n 1 -P "${FUZZ_JOBS:-$(nproc)}" bash -c 'run "$1"' fuzz <<<"${*:-$known}"
