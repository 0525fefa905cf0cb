#!/bin/sh
# Half of the items in each of two processes that share nothing: the most that two cores can give.
loop=$(dirname "$0")/loop.lua half=$(($1 / 2))
lua5.4 "$loop" "$half" "$2" >first_half &
second=$(lua5.4 "$loop" "$1" "$2" $((half + 1)))
wait
echo $(($(cat first_half) + second))
