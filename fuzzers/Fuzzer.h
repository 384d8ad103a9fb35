//===- Fuzzer.h - libFuzzer's entry point ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_FUZZERS_FUZZER_H
#define QDQ_FUZZERS_FUZZER_H

#include <cstddef>
#include <cstdint>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif // QDQ_FUZZERS_FUZZER_H
