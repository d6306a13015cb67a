#!/usr/bin/env bash
# Formatters and linters, at pinned versions. It needs a build with CUDA in build/.
# With arguments, clang-tidy looks only at those files.
set -euo pipefail
shopt -s extglob
cd "$(dirname "$(readlink -f "$0")")/.."

tools=build/lint-tools
if ! cmp -s scripts/lint-requirements.txt "$tools/requirements.txt"; then
  scripts/install_packages.sh python3 python3-venv
  python3 -m venv --clear "$tools"
  "$tools/bin/pip" install --quiet --requirement scripts/lint-requirements.txt
  cp scripts/lint-requirements.txt "$tools/requirements.txt"
fi
PATH=$PWD/$tools/bin:$PATH

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

files '*.cpp' '*.hpp' '*.h' '*.cu' '*.cuh' '*.mlu' | xargs -0 clang-format --dry-run --Werror
files '*.sh' '*.bash' .ci/run tests/neuware/bin/cncc | xargs -0 shellcheck
ruff check --quiet
ruff format --quiet --check
files '*.py' ':!tests' | xargs -0 mypy
check-jsonschema --schemafile configs/spec.schema.json configs/!(*.schema).json

tidy() { if (($# > 0)); then printf '%s\0' "$@"; else files '*.cpp' '*.cu' 'kernels/*.mlu'; fi; }
# The packaged clang-tidy has no omp.h, and GCC's other private headers would confuse it.
mkdir -p "$tools/openmp"
ln -sf "$(g++ -print-file-name=include/omp.h)" "$tools/openmp/"
tidy "$@" | { grep -zE '\.(cpp|mlu)$' || true; } | xargs -0 -r -n 1 -P "$(nproc)" clang-tidy --quiet \
  -p build --extra-arg="-isystem$PWD/$tools/openmp" --extra-arg=-Wno-unknown-warning-option

# clang does not take nvcc's flags, so CUDA files get their own.
cuda=$(dirname "$(dirname "$(sed -n 's/^CMAKE_CUDA_COMPILER:[A-Z]*=//p' build/CMakeCache.txt)")")
tidy "$@" | { grep -z '\.cu$' || true; } | xargs -0 -r -I{} -P "$(nproc)" clang-tidy --quiet {} -- \
  -std=c++20 -I. -x cuda --cuda-device-only --cuda-gpu-arch=sm_90 --cuda-path="$cuda" -nocudalib \
  -isystem build/wheels/cutlass_library/source/include -D__CUDACC_VER_MAJOR__=13 \
  -isystem "$cuda/include/cccl" -Wno-unknown-cuda-version -Xclang -target-sdk-version=12.0
echo "lint: clean"
