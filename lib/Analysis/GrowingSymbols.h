//===- GrowingSymbols.h - Sizes that change with each token ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_ANALYSIS_GROWINGSYMBOLS_H
#define QDQ_ANALYSIS_GROWINGSYMBOLS_H

#include "QDQ/Support/Extent.h"

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringSet.h"

namespace qdq {

/// The symbols that are likely to differ from one run to the next, in a model
/// that has a state or a cache. This is a guess, on which no result depends.
///
/// A decoder takes `ids[batch, new]`, `mask[batch, total]` and `cache[past]`,
/// and gives `logits[batch, new]` and the cache. `past` and `total` grow, since
/// they size nothing that a run gives but the cache.
class GrowingSymbols {
public:
  /// `scope` is a function of a plan, or a module of them.
  explicit GrowingSymbols(mlir::Operation *scope);

  bool affect(const Extent &size) const;
  /// At least `size`, and mostly the same for hundreds of tokens in a row.
  Extent leaveRoom(const Extent &size) const;

private:
  llvm::StringSet<> names;
};

} // namespace qdq

#endif // QDQ_ANALYSIS_GROWINGSYMBOLS_H
