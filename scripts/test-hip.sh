#!/usr/bin/env bash
# Tests QDQ on the real HIP runtime with no GPU: HIP and comgr run over a mock of
# the layer below them, whose kernels run on the emulator. Arguments go to lit.

source "$(dirname "$0")/common.sh"

hip_version=6.3.3
rocm=$PWD/build/rocm

install_hip() {
  compgen -G "$rocm/conda-meta/hip-runtime-amd-$hip_version-*" > /dev/null && return
  command -v micromamba > /dev/null ||
    die "micromamba is missing; this script needs it to install conda-forge's hip-runtime-amd"
  step "Installing HIP $hip_version"
  rm -rf "$rocm"
  micromamba create --yes --quiet --prefix "$rocm" --override-channels --channel conda-forge \
    "hip-runtime-amd=$hip_version" libjemalloc
}

install_packages "${build_packages[@]}" "${test_packages[@]}"
install_python_packages scripts/requirements.txt
install_hip
# The mock is a target only where CMake has seen HSA's headers.
[[ ! -f build/build.ninja ]] || cmake --log-level=WARNING build > /dev/null
build qdq-real-hip-tests

# HIP looks for HSA in its own folder first. And QDQ tries version 7 first, so
# that name keeps a ROCm of the machine's out of the tests.
ln -sf "$PWD/build/lib/libqdq-hsa-mock.so" "$rocm/lib/libhsa-runtime64.so.1"
ln -sf libamdhip64.so "$rocm/lib/libamdhip64.so.7"

step "Testing"
run_lit --param rocm="$rocm" "$@" build/test/Runtime/RealHip
