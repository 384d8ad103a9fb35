//===- Checks.h - Refuses bad values, now or at run time ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_CHECKS_H
#define QDQ_IMPORT_CHECKS_H

#include "Import/Node.h"

// Each of these fails the import if it can see a bad value, in a constant or in
// the data of an input. Unless the tensor is constant, it also emits a
// `cf.assert` for the run. The run goes on after a failure, so the operator
// must still keep its reads in bounds. Values that follow from the symbols
// become requirements on those instead.
namespace qdq::importer {

/// Requires indices in `[-size, size)`. Negative ones count from the end.
void requireIndices(Node &node, Term indices, const Extent &size);

/// Requires integers from `least` to `most`. `name` is the input's, and `limit`
/// says where the bounds come from, as in "the cache".
void requireRange(Node &node, Term integers, const Extent &least,
                  const Extent &most, StringRef name, StringRef limit);

/// Requires integer divisors that are not zero.
void requireNonzero(Node &node, Term divisors);

} // namespace qdq::importer

#endif // QDQ_IMPORT_CHECKS_H
