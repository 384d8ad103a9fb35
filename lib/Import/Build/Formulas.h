//===- Formulas.h - Computations that several families share --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_BUILD_FORMULAS_H
#define QDQ_IMPORT_BUILD_FORMULAS_H

#include "Import/Build/Arithmetic.h"

namespace qdq::importer {

using Unary = llvm::function_ref<Term(Term)>;

/// Sums the products of a nest's two inputs. 16-bit floats give f32.
Term contract(const Nest &nest);

/// Sums `(lhs - lhsZeroPoint) * (rhs - rhsZeroPoint)` in i32. A zero point may
/// be null, and broadcasts to the result.
Term contractCodes(const Nest &nest, Term lhsZeroPoint, Term rhsZeroPoint);

/// The loops of numpy's `matmul`, for operands of rank 2 or more.
Nest getMatmulNest(Term a, Term b, bool transposeA = false,
                   bool transposeB = false);

/// `a` times the transpose of `b`, in their type.
Term multiplyByTransposed(Term a, Term b);

/// Adds a bias, which may be null, to sums from `contract`.
Term addBias(Term sums, Term bias);

/// The loops that reduce `axes` of `x`.
Nest getReductionNest(Term x, ArrayRef<int64_t> axes);

/// Puts reduced `axes` back, with size 1.
Term restoreAxes(Term reduced, ArrayRef<int64_t> axes);

// These keep the reduced axes, with size 1.

Term reduceAxes(Term x, ArrayRef<int64_t> axes, Combiner combiner);
/// The sum of `f` of each element. 16-bit floats give f32.
Term sum(Term x, ArrayRef<int64_t> axes, Unary f = {});
Term mean(Term x, ArrayRef<int64_t> axes, Unary f = {});

/// `f(x - max(x))`, with the maximum along `axes`, in at least 32 bits.
Term mapBelowMaximum(Term x, ArrayRef<int64_t> axes, Unary f);
Term softmax(Term x, ArrayRef<int64_t> axes);

Term sigmoid(Term x);
Term square(Term x);

} // namespace qdq::importer

#endif // QDQ_IMPORT_BUILD_FORMULAS_H
