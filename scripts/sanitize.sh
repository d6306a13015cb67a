#!/usr/bin/env bash
# The host tests under AddressSanitizer and UndefinedBehaviorSanitizer. Arguments go to ctest.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

OPBENCH_BUILD=build-sanitized OPBENCH_CMAKE_FLAGS="-DUSE_CUDA=OFF -DCMAKE_CXX_FLAGS_RELEASE=-O1 \
  -DOPBENCH_SANITIZE=address,undefined" scripts/build.sh all
# Planted kernels crash on purpose, and the tests want to see their signals.
export ASAN_OPTIONS=handle_segv=0:allocator_may_return_null=1
exec ctest --test-dir build-sanitized --output-on-failure --no-tests=error --label-exclude gpu "$@"
