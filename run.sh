#!/usr/bin/env bash
# Installs what is missing, builds build/opbench and runs it with these arguments.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")
"$root/scripts/build.sh" opbench
exec "$root/build/opbench" "$@"
