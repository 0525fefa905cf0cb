#!/bin/sh
# Runs a script with luapool, after installing and building whatever that takes.
set -eu
root=$(dirname "$(dirname "$(realpath "$0")")")
. "$root/scripts/setup.sh"

if [ $# = 0 ]; then
    echo "usage: $0 SCRIPT [ARGS]" >&2
    exit 2
fi
build_if_changed
exec "$build/bin/luapool" "$@"
