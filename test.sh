#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. Arguments go to ctest.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")
"$root/scripts/build.sh" all
exec ctest --test-dir "$root/build" --output-on-failure --no-tests=error "$@"
