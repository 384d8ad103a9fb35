#!/usr/bin/env bash
# Runs each fuzzer under ASan and UBSan: fuzz.sh [SECONDS [NAME...]].
# Corpora grow in build-sanitize/corpus, and an input that fails is left beside them.

source "$(dirname "$0")/common.sh"

seconds=${1:-600}
names=("${@:2}")
((${#names[@]})) || names=(onnx npy bundle)
corpus=build-sanitize/corpus

install_packages "${build_packages[@]}" "${test_packages[@]}"
install_python_packages scripts/requirements.txt
build qdq-compile
PATH=$PWD/build/bin:$PATH .venv/bin/python fuzzers/make_seeds.py $corpus
cmake --preset sanitize --log-level=WARNING

# LLVM's libraries are not built with ASan, so its containers must not poison memory.
export ASAN_OPTIONS=allow_user_poisoning=0
for name in "${names[@]}"; do
  step "Fuzzing $name for $seconds s"
  cmake --build build-sanitize --parallel "$(nproc)" --target "qdq-$name-fuzzer"
  "build-sanitize/bin/qdq-$name-fuzzer" "$corpus/$name" -artifact_prefix="$corpus/$name-" \
    -max_total_time="$seconds" -max_len=8192 -timeout=60 -print_final_stats=1 -verbosity=0
done
