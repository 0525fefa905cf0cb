# usage: recorded.sh SIZE OPTION
exec "$build/bin/luapool" "$2" "$root/tests/bench/workloads/progress/watched.lua" "$1"
