#!/usr/bin/env bash
# Checks and times the packed programs, and prints one table. Needs only an NVIDIA driver.
#   ./run [NAME...]   all programs, or the named ones
#   HEDRA_DEVICE      the device under test (default: cuda)
#   BUDGET            seconds for the whole run (default: 450)
#   RUNS              the best of up to this many runs is shown (default: 3); 0 only checks the small sizes
#   SIZE              the side of the matrices that are timed beside cuBLAS (default: 4096)
#   CUDA_HOME         where to look for compute-sanitizer and cuBLAS (default: CUDA_PATH, or /usr/local/cuda)
#   CUBLAS            the path of a libcublas to try first
set -u
shopt -s nullglob
cuda=${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}
options=(
    ${HEDRA_DEVICE:+"--device=$HEDRA_DEVICE"} ${BUDGET:+"--budget=$BUDGET"}
    ${RUNS:+"--runs=$RUNS"} ${SIZE:+"--size=$SIZE"}
)

if sanitizer=$(PATH=$PATH:$cuda/bin:$cuda/compute-sanitizer command -v compute-sanitizer); then
    options+=("--sanitizer=$sanitizer")
fi

# Bare names go through the loader's search. The last place is that of pip's copy, which PyTorch brings.
wheels=$(timeout 5 python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))' 2>/dev/null)
for library in ${CUBLAS:+"$CUBLAS"} "$cuda"/lib{64,}/libcublas.so.* libcublas.so{.13,.12,.11,} \
    "$wheels"/nvidia/*/lib/libcublas.so.*; do
    options+=("--cublas=$library")
done

folder=$(dirname -- "$0")
exec "$folder/hedra-bench" check "${options[@]}" -- "$folder" "$@"
