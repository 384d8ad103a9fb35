//===- Tensor.h - Tensors in host memory ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_TENSOR_H
#define QDQ_SUPPORT_TENSOR_H

#include "QDQ/Support/ElementType.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace qdq {

/// Limits on what a file may describe; see `TensorSpec::verify`.
constexpr unsigned kMaxRank = 32;
constexpr uint64_t kMaxTensorBytes = uint64_t(1) << 36;

/// The element type and the static shape of a tensor.
struct TensorSpec {
  ElementType elementType = ElementType::F32;
  llvm::SmallVector<int64_t> shape;

  int64_t getNumElements() const;
  /// The size in memory, packed and rounded up to a whole byte.
  uint64_t getByteSize() const;

  /// Refuses negative dimensions, and ranks and sizes past the limits. Call it
  /// on a spec from outside before asking for its size.
  llvm::Error verify() const;

  /// As in `2x3xu8`.
  std::string str() const;

  bool operator==(const TensorSpec &other) const {
    return elementType == other.elementType && shape == other.shape;
  }
  bool operator!=(const TensorSpec &other) const { return !(*this == other); }
};

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const TensorSpec &spec);

/// A tensor that owns its elements, row-major and little-endian. 4- and 2-bit
/// elements are packed over the flattened tensor, low bits first, with spare
/// bits zero. A Bool is a byte that holds 0 or 1.
class Tensor {
public:
  /// An empty f32 vector.
  Tensor() : spec{ElementType::F32, {0}} {}
  /// A tensor whose bits are all zero.
  explicit Tensor(TensorSpec spec);
  /// `bytes` must have the size that `spec` calls for.
  Tensor(TensorSpec spec, std::vector<uint8_t> bytes);

  /// A tensor of `values`, each converted as by `setDouble`.
  static Tensor fromDoubles(TensorSpec spec, llvm::ArrayRef<double> values);

  /// A tensor from the form that `unpack` gives. The bits of a byte above its
  /// element are ignored.
  static Tensor pack(TensorSpec spec, llvm::ArrayRef<uint8_t> unpacked);
  /// The bytes, with each 4- or 2-bit element zero-extended to one of its own.
  std::vector<uint8_t> unpack() const;

  const TensorSpec &getSpec() const { return spec; }
  ElementType getElementType() const { return spec.elementType; }
  llvm::ArrayRef<int64_t> getShape() const { return spec.shape; }
  int64_t getNumElements() const { return spec.getNumElements(); }

  llvm::ArrayRef<uint8_t> getBytes() const { return bytes; }
  llvm::MutableArrayRef<uint8_t> getMutableBytes() { return bytes; }
  std::vector<uint8_t> takeBytes() && { return std::move(bytes); }

  /// The elements, as a C++ type of the same width.
  template <typename T>
  llvm::ArrayRef<T> getValues() const {
    assert(sizeof(T) * 8 == getBitWidth(spec.elementType) && "wrong width");
    return {reinterpret_cast<const T *>(bytes.data()),
            bytes.size() / sizeof(T)};
  }
  template <typename T>
  llvm::MutableArrayRef<T> getMutableValues() {
    llvm::ArrayRef<T> values = getValues<T>();
    return {const_cast<T *>(values.data()), values.size()};
  }

  /// The encoding of the element at a row-major `index`, zero-extended.
  uint64_t getBits(int64_t index) const;
  /// Stores the low bits of `bits`, so it also takes a negative integer.
  void setBits(int64_t index, uint64_t bits);

  /// An integer element, extended as its signedness says.
  int64_t getInteger(int64_t index) const;

  /// See `decodeElement` and `encodeElement`.
  double getDouble(int64_t index) const;
  void setDouble(int64_t index, double value);

  /// The shortest text that reads back as the same element.
  std::string formatElement(int64_t index) const;

  /// Prints `2x2xi8 = [[1, 2], [3, 4]]` on one line, ending in `...` after
  /// `maxElements`.
  void print(llvm::raw_ostream &os, int64_t maxElements = INT64_MAX) const;

  /// Compares specs and bits.
  bool operator==(const Tensor &other) const {
    return spec == other.spec && bytes == other.bytes;
  }
  bool operator!=(const Tensor &other) const { return !(*this == other); }

private:
  TensorSpec spec;
  std::vector<uint8_t> bytes;
};

} // namespace qdq

#endif // QDQ_SUPPORT_TENSOR_H
