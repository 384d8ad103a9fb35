//===- OnlineSoftmax.h - What all schedules of attention share ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMIT_ONLINESOFTMAX_H
#define QDQ_EMIT_ONLINESOFTMAX_H

#include "Analysis/Attention.h"
#include "Analysis/Group.h"
#include "Emit/Evaluator.h"

namespace qdq {

/// Emits the arithmetic of attention for the rows of one key head.
///
/// A row goes along its keys once. It weighs each by `exp(score - reference)`,
/// and keeps the total of the weights and the weighted sums of the values. Any
/// reference gives the same quotient in the end, so it only has to keep the
/// weights in range: when a score is far above it, it moves up to that score,
/// and what has been summed is scaled down.
class OnlineSoftmax {
public:
  /// Computes `2^x`. It may give 0 for a subnormal number.
  using PowerOfTwo = std::function<mlir::Value(mlir::Value)>;

  OnlineSoftmax(KernelBuilder &builder, Evaluator &evaluator,
                const Attention &attention, const Index &head,
                PowerOfTwo powerOfTwo);

  /// These give zeros past the end of a head. The row or the key must exist.
  mlir::Value readQuery(const Index &row, const Index &depth);
  mlir::Value readKey(const Index &key, const Index &depth);
  mlir::Value readValue(const Index &key, const Index &column);

  //===--------------------------------------------------------------------===//
  // Keys
  //===--------------------------------------------------------------------===//

  /// From `first` up to `end`, in the builder's type of indices. Neither is
  /// negative, nor is `end` past the last key, but the range may be empty.
  struct Keys {
    mlir::Value first, end;
  };
  /// Both ends rise with the row.
  Keys getVisibleKeys(const Index &row);

  struct Share {
    Keys keys;
    /// The splits that have any keys come first. At least one counts as busy.
    mlir::Value busySplits;
  };
  /// The keys that `split` of `splits` takes of those that a tile's rows see.
  /// All but the last get a multiple of `granule`, which 16 divides.
  Share shareKeys(const Index &firstRow, int64_t rows, const Index &split,
                  const Extent &splits, int64_t granule);
  /// Of a share that is not empty.
  Index getFirstKey(Keys keys);
  /// The blocks of `size` that cover a share.
  Index countBlocks(Keys keys, int64_t size);

  //===--------------------------------------------------------------------===//
  // Scores
  //===--------------------------------------------------------------------===//

  /// Whether `getScores` changes anything. If not, the scale is left for
  /// `weigh`, which has to multiply in any case.
  bool hasBody() const { return appliesBody; }
  /// Takes dot products to scores. `keys` may overhang the last key.
  mlir::Value getScores(mlir::Value products, const Index &row,
                        const Index &keys);

  /// The greatest of some scores or vectors, or any number if one is NaN.
  mlir::Value getGreatest(llvm::ArrayRef<mlir::Value> scores);
  /// These fold the elements of a vector.
  mlir::Value getGreatestLane(mlir::Value scores);
  mlir::Value getSum(mlir::Value weights);
  /// Whether the reference must move up for the sake of `score`, and where to.
  mlir::Value isTooLow(mlir::Value reference, mlir::Value score);
  mlir::Value moveReference(mlir::Value reference, mlir::Value score);
  mlir::Value weigh(mlir::Value scores, mlir::Value reference);

  //===--------------------------------------------------------------------===//
  // Results
  //===--------------------------------------------------------------------===//

  /// What some keys have given for a vector of one row's columns.
  struct Partial {
    mlir::Value reference, total, sums;
  };
  Partial getEmpty(int64_t width);
  Partial merge(const Partial &lhs, const Partial &rhs);

  /// Where the record that `split` of `splits` has for `row` starts in the
  /// workspace.
  Index locateRecord(const Index &row, const Index &split,
                     const Extent &splits) const;
  /// The record starts at `start` in `buffer`. Whoever has its first column
  /// also writes the header.
  void store(mlir::Value buffer, const Index &start, const Index &columns,
             const Partial &partial, mlir::Value busySplits = {});
  Partial load(mlir::Value buffer, const Index &start, const Index &columns);
  Index loadBusySplits(mlir::Value buffer, const Index &start,
                       const Extent &splits);
  /// Merges `count` partials, which is at most `limit`, in order.
  Partial mergeAll(const Index &count, const Extent &limit, int64_t width,
                   llvm::function_ref<Partial(const Index &)> read);

  /// Takes a partial of all keys to the elements of the root of `group`, and
  /// their position in it.
  std::pair<mlir::Value, Index> finish(const Group &group, const Index &row,
                                       const Index &columns,
                                       const Partial &partial);

  mlir::Value getFloat(double number);

private:
  Indices locate(const Index &row, const Index &last) const;
  mlir::Value read(mlir::Value tensor, llvm::ArrayRef<Index> at);
  mlir::Value multiply(mlir::Value vector, mlir::Value factor);
  mlir::Value normalize(const Index &row, const Partial &partial);

  KernelBuilder &builder;
  Evaluator &evaluator;
  const Attention &attention;
  AttentionOp op;
  Index head, batch, keyHead;
  PowerOfTwo powerOfTwo;
  bool appliesBody;
  /// What is left to multiply a score by.
  double pendingScale;
  /// The weight of the score that last moved the reference is 2 to this power.
  double headroom;
};

} // namespace qdq

#endif // QDQ_EMIT_ONLINESOFTMAX_H
