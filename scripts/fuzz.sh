#!/usr/bin/env bash
# scripts/fuzz.sh shape|spec|result|npy [SECONDS] runs libFuzzer on one reader. What it finds lands
# in build-fuzz/; once mended, it belongs in tests/fuzz/inputs/.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
reader=$1

scripts/install_packages.sh clang-19 libclang-rt-19-dev libomp-19-dev
OPBENCH_BUILD=build-fuzz OPBENCH_CMAKE_FLAGS="-DCMAKE_CXX_COMPILER=clang++-19 -DUSE_CUDA=OFF \
  -DUSE_CPU=OFF -DCMAKE_CXX_FLAGS_RELEASE=-O1 -DOPBENCH_SANITIZE=fuzzer-no-link,address,undefined" \
  scripts/build.sh opbench_fuzz

corpus=build-fuzz/corpus/$reader
mkdir -p "$corpus"
case $reader in
  spec) cp configs/{smoke,norms,training,attention}.json "$corpus" ;;
  result) cp tests/data/format1.json "$corpus" ;;
  npy) cp tests/data/npy/* "$corpus" ;;
esac
# Sweeps within their limits free much memory, which the sanitizer does not give back.
OPBENCH_READER=$reader exec build-fuzz/opbench_fuzz -max_total_time="${2:-600}" -timeout=30 \
  -rss_limit_mb=8192 -malloc_limit_mb=2048 -max_len=8192 \
  -artifact_prefix="build-fuzz/$reader-" "$corpus" "tests/fuzz/inputs/$reader"
