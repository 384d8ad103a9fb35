//===- Products.h - Products with what follows them -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_OPERATORS_FUSED_PRODUCTS_H
#define QDQ_IMPORT_OPERATORS_FUSED_PRODUCTS_H

#include "Import/Node.h"

namespace qdq::importer {

/// The node's `activation` of the sum of a convolution and `addend`, which may
/// be null.
Term finishConvolution(Node &node, Term y, Term addend);

} // namespace qdq::importer

#endif // QDQ_IMPORT_OPERATORS_FUSED_PRODUCTS_H
