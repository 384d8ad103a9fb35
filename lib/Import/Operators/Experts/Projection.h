//===- Projection.h - One layer of all the experts ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_OPERATORS_EXPERTS_PROJECTION_H
#define QDQ_IMPORT_OPERATORS_EXPERTS_PROJECTION_H

#include "Import/Node.h"

namespace qdq::importer {

/// One of the matrices that each expert has.
struct Projection {
  /// In the order of the operator's inputs: `fc1`, `fc2` and `fc3`.
  enum Kind { First, Down, Up };

  struct Sizes {
    int64_t experts, columns, depth;
  };

  /// Of MoE and of QMoE. After an error, or if the node does not have this
  /// kind, the weights are null.
  static Projection readFloat(Node &node, Kind kind, Sizes sizes);
  static Projection readQuantized(Node &node, Kind kind, Sizes sizes);

  explicit operator bool() const { return bool(weights); }

  /// [expert, column, depth], in the type of the activations.
  Term weights = {};
  /// Either may be null. The factor is [expert], and multiplies the product
  /// before the bias of [expert, column] is added.
  Term factor = {}, bias = {};
};

/// The bits of each code in QMoE's weights of that kind.
int64_t getCodeBits(Node &node, Projection::Kind kind);

} // namespace qdq::importer

#endif // QDQ_IMPORT_OPERATORS_EXPERTS_PROJECTION_H
