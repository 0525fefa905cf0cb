#!/bin/sh
curl --disable --no-progress-meter --fail --noproxy '*' --parallel --parallel-max 50 "${BASE_URL}[1-$1]" | wc -c
