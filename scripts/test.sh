#!/bin/sh
# Runs the tests, after installing and building whatever that takes. Arguments go to ctest.
set -eu
root=$(dirname "$(dirname "$(realpath "$0")")")
. "$root/scripts/setup.sh"

install_packages "$root/scripts/build.packages" "$root/scripts/test.packages"
install_language_server || say "going on without the test of the definitions for editors"
build_in "$build" -DCMAKE_BUILD_TYPE=Release
PATH=$PATH:/usr/sbin # where nginx is, and not on an ordinary user's path
exec ctest --test-dir "$build" --output-on-failure --no-tests=error -j "$(nproc)" "$@"
