//===- SplitDepth.cpp - Cuts a long K where few tiles would do the work ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Matmul/SplitDepth.h"

#include "Analysis/LeastSize.h"
#include "Conversion/LinalgToGPU/Matmul/OperandSource.h"

using namespace qdq;

/// One workgroup takes about as long for these bytes as a launch does.
constexpr int64_t kLongTile = 1 << 17;
/// The least that a part should read, and the most parts for a symbolic K.
constexpr int64_t kMinPartBytes = 1 << 14, kMaxSymbolicParts = 32;

int64_t qdq::splitLongDepth(const Chip &chip, const Matmul &matmul) {
  int64_t m = getLeastNonZero(matmul.m), n = getLeastNonZero(matmul.n);
  int64_t tiles = getLeastNonZero(matmul.batch) *
                  llvm::divideCeilSigned(m, kFragmentSize) *
                  llvm::divideCeilSigned(n, kFragmentSize);
  int64_t lhsBits = OperandSource(matmul.lhs.value).bits,
          rhsBits = OperandSource(matmul.rhs.value).bits;
  int64_t k = std::min(matmul.k.getMax(), Extent::kMaxSymbol);
  int64_t bytes = k *
                  (std::min(m, kFragmentSize) * lhsBits +
                   std::min(n, kFragmentSize) * rhsBits) /
                  8;
  if (tiles > chip.computeUnits / 8 || bytes <= kLongTile)
    return 1;

  int64_t parts = std::min(chip.computeUnits / tiles, bytes / kMinPartBytes);
  if (!matmul.k.isNumber())
    return (matmul.batch * matmul.m * matmul.n).isNumber()
               ? std::min(parts, kMaxSymbolicParts)
               : 1;
  // A partial sum is 64 bits to write and read. For each further row, they
  // should be a quarter of its operand at most.
  for (const auto &[size, other, bits] :
       {std::tuple(matmul.m, matmul.n, lhsBits), {matmul.n, matmul.m, rhsBits}})
    if (!size.isNumber())
      parts = std::min(parts, k * bits / 256 / other.getMax());
  // Equal parts spare the operands their padding.
  for (int64_t equal = parts; 2 * equal > parts && equal > 1; --equal)
    if (k % (equal * kPartAlignment) == 0)
      return equal;
  return std::max<int64_t>(parts, 1);
}
