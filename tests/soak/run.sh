#!/bin/sh
# usage: tests/soak/run.sh [SECONDS]
#
# Runs soak.lua for ten minutes, or SECONDS, against servers that it starts on 127.0.0.1.
set -eu
root=$(dirname "$(dirname "$(dirname "$(realpath "$0")")")")
. "$root/scripts/setup.sh"

install_packages "$root/scripts/test.packages"
cd "$root"
LUA_PATH_5_4="tests/lua/?.lua" exec scripts/run.sh tests/soak/soak.lua "${1:-600}"
