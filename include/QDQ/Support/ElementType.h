//===- ElementType.h - Number formats -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_ELEMENTTYPE_H
#define QDQ_SUPPORT_ELEMENTTYPE_H

#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>

namespace llvm {
struct fltSemantics;
} // namespace llvm

namespace qdq {

/// How a tensor's element is stored. Unlike MLIR's integers, these are signed
/// or unsigned.
enum class ElementType : uint8_t {
  Bool,
  I2,
  U2,
  I4,
  U4,
  I8,
  U8,
  I16,
  U16,
  I32,
  U32,
  I64,
  U64,
  F4E2M1FN,
  F8E4M3FN,
  F8E4M3FNUZ,
  F8E5M2,
  F8E5M2FNUZ,
  F8E8M0FNU,
  F16,
  BF16,
  F32,
  F64,
};

constexpr unsigned kNumElementTypes = unsigned(ElementType::F64) + 1;

/// The bits that one element takes in memory; a Bool takes 8.
unsigned getBitWidth(ElementType type);

bool isFloat(ElementType type);
bool isSignedInteger(ElementType type);

/// Whether several elements share a byte.
inline bool isPacked(ElementType type) { return getBitWidth(type) < 8; }

/// `type` must be a float.
const llvm::fltSemantics &getFloatSemantics(ElementType type);

/// The spelling in messages and files: `bool`, `i4`, `u8`, `f8E4M3FN`, `f32`.
llvm::StringRef getName(ElementType type);
std::optional<ElementType> parseElementType(llvm::StringRef name);

/// The number that `bits` encode. Exact, but for integers past 2^53.
double decodeElement(ElementType type, uint64_t bits);

/// The encoding nearest to `value`, with ties to even. Integers saturate and
/// take NaN to zero; floats overflow as APFloat does.
uint64_t encodeElement(ElementType type, double value);

} // namespace qdq

#endif // QDQ_SUPPORT_ELEMENTTYPE_H
