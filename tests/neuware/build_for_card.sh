#!/usr/bin/env bash
# Builds what USE_BANG adds, against a Neuware made of stand-ins.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
configure() {
  cmake -S "$here/../.." -B "$scratch/$1" -G Ninja -DUSE_CUDA=OFF -DOPBENCH_TESTS=OFF \
    -DOPBENCH_WERROR=ON -DCMAKE_BUILD_TYPE=Debug "${@:2}"
}

if NEUWARE_HOME=$scratch/none configure without -DUSE_BANG=ON 2>"$scratch/error"; then exit 1; fi
grep -q 'needs the Neuware SDK' "$scratch/error"

home=$scratch/neuware
mkdir -p "$home/lib64"
cp -R "$here/bin" "$here/include" "$here/../../kernels/mlu/sim/include" "$home"
touch "$home"/lib64/lib{cnrt,cnnl}.so
NEUWARE_HOME=$home configure with '-DBANG_ARCHITECTURES=mtp_372;mtp_592'
cmake --build "$scratch/with" --target opbench_mlu_backend opbench_mlu_kernels --parallel 2
nm -C "$scratch/with/kernels/mlu/libopbench_mlu_kernels.a" | grep 'T opbench::mlu::card::row_norm'
