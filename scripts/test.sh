#!/usr/bin/env bash
# Builds QDQ and runs every test. Arguments go to lit: --filter=Runtime, say.

source "$(dirname "$0")/common.sh"

prepare_tests
step "Testing"
run_lit "$@" build/test
