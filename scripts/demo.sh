#!/usr/bin/env bash
# Builds QDQ, compiles the example network for an AMD GPU, and runs its machine
# code on the emulator. Usage: scripts/demo.sh [CHIP]

source "$(dirname "$0")/common.sh"

chip=${1:-gfx942}
example=examples/digits
bundle=build/demo/digits-$chip

show() {
  printf '$ %s\n' "$*"
  "$@"
}

install_packages "${build_packages[@]}"
build qdq-compile qdq-opt qdq-run qdq-translate

step "Compiling a quantized network that reads handwritten digits"
show build/bin/qdq-compile $example/model.onnx --target="$chip" --dim=batch=10 -o "$bundle"

step "Running it on an image of each digit, from 0 to 9"
show build/bin/qdq-run "$bundle" --device=emulator --input=$example/images.npy \
  --print-limit=10 --verify-against=$example/model.onnx

step "The kernels are in $PWD/$bundle/kernels.hsaco"
