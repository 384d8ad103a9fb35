//===- Modules.h - A model's structure, from its nodes' names -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_REPORT_MODULES_H
#define QDQ_COMPILER_REPORT_MODULES_H

#include "QDQ/Pipelines/Report.h"

#include <array>

namespace qdq::report {

/// Costs, split by the arithmetic of the nodes that have them.
struct CostMix {
  std::array<Report::Cost, kNumArithmetics> parts = {};
  Report::Cost sum;

  void add(const Report::Node &node);
  /// The arithmetic with the most multiply-adds, or failing those, bytes.
  Arithmetic getMainArithmetic() const;
};

/// Orders costs within `total`: by what was measured, or else by the shares of
/// the multiply-adds and of the bytes together.
double weigh(const Report::Cost &cost, const Report::Cost &total);

/// The nodes whose names start alike. `/layers.0/mlp/MatMul` and
/// `/layers.1/mlp/Add` are both in `/layers.*` + `/mlp`. A name with no path is
/// its own module, so `Conv_0` and `Conv_7` are in `Conv_*`.
struct Submodule {
  /// What it adds to its parent's path.
  std::string label;
  std::string path;
  /// Both have the costliest first, and nothing that has no cost.
  std::vector<Submodule> children;
  std::vector<const Report::Node *> nodes;
  /// Of `nodes`, and of those and all the children.
  CostMix own, cost;
};

/// Gives the whole model, which has no name.
Submodule buildModules(const Report &report);

/// The modules in `root` that have nodes of their own, by the cost of those.
std::vector<const Submodule *> listModules(const Submodule &root,
                                           const Report::Cost &total);

} // namespace qdq::report

#endif // QDQ_COMPILER_REPORT_MODULES_H
