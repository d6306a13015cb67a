#!/usr/bin/env bash
# Unpacks the .tar.gz of the build in $1 somewhere else, and uses it there.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export XDG_CACHE_HOME=$scratch/cache

cpack --config "$1/CPackConfig.cmake" -G TGZ -B packed
mkdir "new home"
tar -xf packed/*.tar.gz -C "new home" --strip-components 1
prefix="$scratch/new home"
data=$prefix/share/opbench
PATH=$prefix/bin:$PATH

if readelf -d "$prefix/bin/opbench" | grep -F "$1"; then exit 1; fi
if readelf -d "$1/opbench" | grep -E 'runpath: .*(\[:|::|:\])'; then exit 1; fi # the working folder
ldd "$prefix/bin/opbench" | grep -F 'libfmt' | grep -F "$prefix"
opbench softmax --shape 70x12x24 --axis 1
opbench --config "$data/configs/smoke.json" --no-time --html smoke.html
opbench softmax --shape 9x50 --kernel "$data/examples/softmax.cpp" \
  --call 'softmax(x, y, outer, dim, inner)'
opbench softmax --shape 9x64 --backend mlu-sim --kernel "$data/examples/softmax.mlu" \
  --call 'softmax(x, y, rows, cols, stream)'
if [[ -n ${OPBENCH_TEST_PYTHON:-} ]]; then
  opbench softmax --shape 9x50 --backend cpu --baseline torch --python "$OPBENCH_TEST_PYTHON"
fi

test -s "$prefix/share/doc/opbench/licences/libfmt/copyright" || test ! -d /usr/share/doc/libfmt-dev

# shellcheck source=app/cli/shells/opbench.bash
source "$prefix/share/bash-completion/completions/opbench"
COMP_WORDS=(opbench check log_softmax_b)
COMP_CWORD=2
_opbench opbench
test "${COMPREPLY[*]}" = log_softmax_backward
if command -v fish; then
  test "$(XDG_DATA_DIRS=$prefix/share fish -c 'complete -C "opbench softmax --device c"' | xargs)" = 'cpu cuda'
fi
if command -v zsh; then
  # shellcheck disable=SC2016
  test "$(zsh -fc 'compadd() { print -- ${(P)2}; }; words=(opbench --dtype b) CURRENT=3; source $1' - \
    "$prefix/share/zsh/site-functions/_opbench")" = bf16
fi

cmake -S "$data/examples/library" -B consumer -G Ninja -DCMAKE_PREFIX_PATH="$prefix;${2:-}"
cmake --build consumer
test "$(consumer/on_cpu)" = '-1 -0.5 0 1.5'
