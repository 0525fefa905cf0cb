#!/bin/sh
# xargs cannot keep its commands' output apart, so they share one pipe. It fails if any of them does.
output=$(seq "$1" | xargs -P4 -n1 /bin/true 2>&1) && [ -z "$output" ] && echo "$1"
