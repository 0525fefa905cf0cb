#!/bin/sh
output=$(seq "$1" | parallel -j4 /bin/true 2>&1) && [ -z "$output" ] && echo "$1"
