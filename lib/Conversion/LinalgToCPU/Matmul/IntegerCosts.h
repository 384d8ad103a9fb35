//===- IntegerCosts.h - Chooses an algorithm and its tiles ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_MATMUL_INTEGERCOSTS_H
#define QDQ_CONVERSION_LINALGTOCPU_MATMUL_INTEGERCOSTS_H

#include "Conversion/LinalgToCPU/Matmul/TileSizes.h"

namespace qdq {

/// What a matmul's right operand holds.
struct RhsValues {
  /// Reads `rhs` if it `isConstant`, and otherwise goes by its type.
  RhsValues(MatmulOperand rhs, bool isConstant, const Cpu &cpu);

  /// Whether the elements are the same as signed bytes. If not, they are
  /// unsigned, and an algorithm takes them less 128.
  bool fitsSignedByte() const { return greatest <= INT8_MAX; }

  bool isConstant;
  int64_t least, greatest;
  /// How many chains a step along K starts, on average. It is 2 for all that we
  /// know, unless the weights are small.
  double chainsPerStep = 2;
};

/// Why `algorithm` would be wrong for `matmul`, or nothing if it is right.
std::optional<llvm::StringRef> findObstacle(Algorithm algorithm, const Cpu &cpu,
                                            const Matmul &matmul,
                                            const RhsValues &rhs);

/// The one that the cost model expects to be fastest, for operands of up to 8
/// bits.
Algorithm chooseAlgorithm(const Cpu &cpu, const Matmul &matmul,
                          const RhsValues &rhs);

/// Like `TileSizes::select`, for any algorithm.
TileSizes selectTileSizes(Algorithm algorithm, const Cpu &cpu,
                          const Matmul &matmul,
                          const std::optional<ScaledWeights> &weights);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_MATMUL_INTEGERCOSTS_H
