#!/bin/sh
# usage: tests/fuzz/run.sh [SECONDS [NAME...]]
#
# Builds every NAME_fuzz.c with clang, and runs each of them, or those named, for a minute or SECONDS.
# Inputs worth keeping, and any that fails, stay in build-fuzz/corpus.
set -eu
root=$(dirname "$(dirname "$(dirname "$(realpath "$0")")")")
. "$root/scripts/setup.sh"

seconds=${1:-60}
[ $# = 0 ] || shift
cd "$root"
# shellcheck disable=SC2046
[ $# != 0 ] || set -- $(basename -s _fuzz.c tests/fuzz/*_fuzz.c)

install_packages scripts/build.packages scripts/test.packages tests/fuzz/packages
quietly cmake -S . -B "$build-fuzz" -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=RelWithDebInfo \
    -DLUAPOOL_SANITIZE=address,undefined,fuzzer-no-link
quietly cmake --build "$build-fuzz" --target fuzzers -j "$(nproc)"
for name; do
    corpus=$build-fuzz/corpus/$name
    mkdir -p "$corpus"
    "$build-fuzz/tests/fuzz/${name}_fuzz" -max_total_time="$seconds" -timeout=20 -artifact_prefix="$corpus-" "$corpus"
done
