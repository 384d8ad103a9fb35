//===- Limits.h - The most that a model may ask of the importer -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_LIMITS_H
#define QDQ_LIB_IMPORT_LIMITS_H

#include <cstdint>

// docs/Importing.md states these. `TensorSpec::verify` limits ranks and sizes.
namespace qdq::importer {

constexpr int64_t kNewestOpset = 29;
constexpr int64_t kMaxNodes = 1'000'000;
/// How deep branches and loops may nest, and calls of local functions.
constexpr int kMaxNesting = 16;

/// The largest pad, stride, head count or other size that a node may state. It
/// keeps their products with a dimension from overflowing.
constexpr int64_t kMaxStatedSize = 1 << 23;

/// Of importing one model, each with more known of its symbolic sizes.
constexpr int kMaxAttempts = 6;

/// The steps that the import may take to compute one value.
constexpr int64_t kMaxCompileTimeWork = 1 << 24;

/// The most elements in each slice that a Unique compares, where that is
/// symbolic. It takes a sort for each doubling.
constexpr int64_t kMaxSymbolicSlice = 1 << 12;

/// The most that a resized axis's new size times its filter's width may be.
constexpr int64_t kMaxFilterTaps = 1 << 22;

/// The most elements of a sequence that are kept apart, and the most iterations
/// of a loop that are written out, where no one body serves them all.
constexpr int64_t kMaxUnrolled = 256;

} // namespace qdq::importer

#endif // QDQ_LIB_IMPORT_LIMITS_H
