#!/usr/bin/env bash
# Builds QDQ, then runs the execution tests and the benchmarks on this machine's
# AMD GPU. Arguments choose among the benchmarks: gemm, say.

source "$(dirname "$0")/common.sh"

report=build/gpu-report.txt

run_on_gpu() {
  local status=0 tests
  step "The GPU"
  build/bin/qdq-run --version
  build/bin/qdq-run examples/digits/model.onnx --device=hip --input=examples/digits/images.npy \
    --print-limit=10 --verify || return

  step "Execution tests"
  mapfile -t tests < <(grep -rlE 'RUN:.*%(gpu|chips)' test)
  run_lit --param device=hip "${tests[@]/#/build/}" || status=1

  step "Benchmarks"
  .venv/bin/python benchmarks/hardware.py "$@" || status=1
  return $status
}

prepare_tests
status=0
run_on_gpu "$@" 2>&1 | tee $report || status=1
step "The report is in $PWD/$report"
exit $status
