//===- Array.h - Strided views of memory ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_INTERPRETER_ARRAY_H
#define QDQ_INTERPRETER_ARRAY_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <cstring>
#include <memory>
#include <vector>

namespace qdq::interpreter {

/// A view of elements that take whole bytes. Copies of it share the memory, so
/// transposing, broadcasting and slicing move nothing.
struct Array {
  /// A row-major array of zeros.
  static Array allocate(unsigned elementSize, llvm::ArrayRef<int64_t> shape);
  /// A row-major array that owns `bytes`.
  static Array adopt(std::vector<uint8_t> bytes, unsigned elementSize,
                     llvm::ArrayRef<int64_t> shape);
  /// A row-major array in someone else's memory, which is never written.
  static Array borrow(const void *data, unsigned elementSize,
                      llvm::ArrayRef<int64_t> shape);

  int64_t getNumElements() const;
  /// The element at all-zero indices, zero-extended.
  uint64_t getFirst() const;

  /// Repeats the first element.
  Array splat(llvm::ArrayRef<int64_t> newShape) const;
  /// `size` indices of `dim`, `step` apart.
  Array slice(unsigned dim, int64_t start, int64_t size,
              int64_t step = 1) const;
  /// Turns `dim` into two, the second of `inner` indices. A remainder is
  /// dropped.
  Array split(unsigned dim, int64_t inner) const;
  /// The same row-major order in another shape: a view if there is one.
  Array reshape(llvm::ArrayRef<int64_t> newShape) const;

  /// Overwrites the elements with those of `source`, which has the same shape.
  void assign(const Array &source) const;
  Array clone() const;
  /// The row-major bytes, moved if this is the only view of them.
  std::vector<uint8_t> takeBytes() &&;

  std::shared_ptr<std::vector<uint8_t>> storage;
  uint8_t *data = nullptr;
  unsigned elementSize = 0;
  /// In elements, as the strides are.
  int64_t offset = 0;
  llvm::SmallVector<int64_t> shape;
  llvm::SmallVector<int64_t> strides;
};

/// Where the elements of a tile are in one array: at `base + offsets[lane]`.
struct Lanes {
  int64_t base;
  std::vector<int64_t> offsets;
  bool isContiguous;
};

/// Visits every index of `arrays`, which have one shape, in tiles of at most
/// `maxLanes`. Tiles are cut from the dimensions `laneDims`, the first of which
/// varies fastest. The others are stepped through in row-major order.
void forEachTile(
    llvm::ArrayRef<Array> arrays, llvm::ArrayRef<unsigned> laneDims,
    int64_t maxLanes,
    llvm::function_ref<void(int64_t count, llvm::ArrayRef<Lanes>)> visit);

/// Calls `body` with an unsigned integer of `size` bytes.
template <typename Body>
void withElementType(unsigned size, Body body) {
  switch (size) {
  case 1:
    return body(uint8_t());
  case 2:
    return body(uint16_t());
  case 4:
    return body(uint32_t());
  default:
    return body(uint64_t());
  }
}

/// Memory that a model file is mapped to need not be aligned.
template <typename T>
T loadElement(const uint8_t *data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * int64_t(sizeof(T)), sizeof(T));
  return value;
}

template <typename T>
void storeElement(uint8_t *data, int64_t index, T value) {
  std::memcpy(data + index * int64_t(sizeof(T)), &value, sizeof(T));
}

} // namespace qdq::interpreter

#endif // QDQ_INTERPRETER_ARRAY_H
