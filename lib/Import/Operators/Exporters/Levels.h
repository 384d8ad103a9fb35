//===- Levels.h - From simulated quantization to codes --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Many exporters write one operator that rounds floats to a few levels and
// gives floats again. Each has its own order of steps and its own rule for
// ties, so the importer computes the levels just as the operator does. It then
// stores them as codes under a `qdq.dequantize`, which is all that a product
// needs to reach the matrix unit.
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_OPERATORS_EXPORTERS_LEVELS_H
#define QDQ_IMPORT_OPERATORS_EXPORTERS_LEVELS_H

#include "Import/Build/Quantizers.h"
#include "Import/Node.h"

namespace qdq::importer {

enum class Rounding {
  HalfToEven,
  HalfAwayFromZero,
  HalfTowardZero,
  HalfUp,
  Down,
  Up,
  TowardZero,
  AwayFromZero
};

/// Rounds a scalar to a whole number.
Term round(Term x, Rounding rounding);

/// Whether `x` is known at compile time, with `number` in each element.
bool holdsOnly(Node &node, Term x, double number);

/// A quantizer for parameters that broadcast to `x`. The zero point may be
/// null.
Quantizer broadcastQuantizer(Term x, Term scale, Term zeroPoint = {});

/// The whole numbers to which an operator rounds.
struct Levels {
  /// The narrowest type that holds them, if there is one. Only weights get
  /// fewer than 8 bits, since a matmul's kernel cannot write those.
  std::optional<ElementType> findStorage(bool ofWeights) const;

  /// Takes `x / scale` to the nearest level, ties to even.
  Term quantize(Term x, Term scale, ElementType storage) const;

  double least, greatest;
};

/// Whether `x` is a constant of the model.
bool isWeight(Term x);

/// Gives `(rounded - zeroPoint) * scale` as a dequantize, where `rounded` holds
/// `levels` in f32. That takes a constant zero point of whole numbers or
/// halves, give or take `slack`. For any other, this gives null.
Term dequantizeLevels(Node &node, Term rounded, Levels levels, Term scale,
                      Term zeroPoint, double slack = 0);

/// A binary floating-point format with subnormal numbers.
struct FloatLevels {
  /// The narrowest type that holds each of its numbers, if there is one.
  std::optional<ElementType> findStorage() const;
  /// Whether `storage` has no other finite numbers.
  bool fills(ElementType storage) const;

  /// Rounds a scalar f32 to the format's precision, but not to its range.
  Term round(Term x, Rounding rounding) const;

  int64_t mantissaBits;
  /// Of the least normal number.
  int64_t leastExponent;
  double greatest;
};

/// The largest `f` of the elements in each block of `x` along `axis`. The last
/// block is filled up with zeros.
Term maximizeInBlocks(Term x, int64_t axis, int64_t blockSize, ElementType type,
                      llvm::function_ref<Term(Term)> f);

/// Gives each of `size` elements along `axis` the value for its block.
Term spreadOverBlocks(Term perBlock, int64_t axis, int64_t blockSize,
                      const Extent &size);

} // namespace qdq::importer

#endif // QDQ_IMPORT_OPERATORS_EXPORTERS_LEVELS_H
