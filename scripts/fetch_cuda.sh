#!/usr/bin/env bash
# On a machine with an NVIDIA driver and no toolkit, puts NVIDIA's wheels in the folder $1. It
# prints the CMake options that use them, one on each line, or else nothing.
set -euo pipefail
folder=$1

if nvcc --version &>/dev/null || [[ -x ${CUDA_PATH:-/usr/local/cuda}/bin/nvcc ]]; then exit; fi
driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || exit 0
if ((${driver%%.*} < 580)); then
  echo "opbench: NVIDIA's wheels have nvcc only for drivers from 580 on, and this is ${driver%%.*}." \
    "Building for the CPU; for the GPU, install CUDA 12.2 or later and delete build/." >&2
  exit
fi

echo "opbench: there is a GPU but no nvcc; fetching NVIDIA's wheels (about 1 GB)" >&2
python3 -m pip install --quiet --no-warn-script-location --upgrade --no-compile --only-binary :all: --target "$folder" \
  --requirement "$(dirname "$0")/cuda-wheels.txt" >&2

# Wheels can hold no links, and CMake and nvcc expect these.
toolkit=$folder/nvidia/cu13
ln -sfn lib "$toolkit/lib64"
ln -sf libcudart.so.13 "$toolkit/lib/libcudart.so"
# The folder lies beside the program.
beside=\$ORIGIN/$(basename "$folder")/nvidia
printf '%s\n' "-DCUDAToolkit_ROOT=$toolkit" "-DCUDNN_INCLUDE_DIR=$folder/nvidia/cudnn/include" \
  "-DCMAKE_INSTALL_RPATH=$beside/cu13/lib;$beside/cudnn/lib"
