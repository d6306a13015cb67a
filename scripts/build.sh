#!/usr/bin/env bash
# Builds one target in build/, after installing what is missing. All output goes to standard
# error, and there is none if nothing needs doing. OPBENCH_CMAKE_FLAGS adds options for CMake, and
# OPBENCH_BUILD names another folder.
set -euo pipefail
scripts=$(dirname "$(readlink -f "$0")")
build=$(dirname "$scripts")/${OPBENCH_BUILD:-build}
exec >&2
# A failed build must not read as one of opbench's verdicts; 4 is "could not run".
trap 'exit 4' ERR

if [[ ! -f ${CONDA_PREFIX:-/nowhere}/include/hwy/highway.h ]]; then # from environment.yml
  "$scripts/install_packages.sh" g++ cmake ninja-build libeigen3-dev libcli11-dev \
    nlohmann-json3-dev libfmt-dev libhwy-dev libgtest-dev libgmock-dev python3-pip
fi

mkdir -p "$build"
exec 9>"$build/.lock"
flock 9 # the ranks of a cluster job may all start here at once
if [[ ! -f $build/CMakeCache.txt || ! -f $build/build.ninja || -n ${OPBENCH_CMAKE_FLAGS:-} ]]; then
  read -ra flags <<<"${OPBENCH_CMAKE_FLAGS:-}"
  toolkit=()
  if [[ ! -f $build/CMakeCache.txt && ${flags[*]} != *USE_CUDA=OFF* && ${flags[*]} != *CUDAToolkit_ROOT* ]]; then
    options=$("$scripts/fetch_cuda.sh" "$build/cuda")
    [[ -z $options ]] || mapfile -t toolkit <<<"$options"
  fi
  cmake -S "$scripts/.." -B "$build" -G Ninja "${toolkit[@]}" "${flags[@]}"
fi
quiet='^ninja: no work to do|^ninja: Entering directory|Re-checking globbed directories'
cmake --build "$build" --target "$1" --parallel "$(nproc)" | { grep --line-buffered -vE "$quiet" || true; }
