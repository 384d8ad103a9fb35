//===- NamedSizes.h - Bounds on the sizes that nodes give -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_MODEL_NAMEDSIZES_H
#define QDQ_IMPORT_MODEL_NAMEDSIZES_H

#include "Import/Build/Builder.h"
#include "QDQ/Import/Onnx.h"

#include <map>

namespace onnx {
class GraphProto;
} // namespace onnx

namespace qdq::importer {

/// The `--dim` options that name no dimension of an input. Such a name is one
/// that the graph declares for a node's output, or `TENSOR:AXIS`, or that of a
/// size which a node reads.
class NamedSizes {
public:
  /// Takes those out of `options`.
  NamedSizes(const onnx::GraphProto &graph, ArrayRef<OnnxInput> inputs,
             ImportOptions &options);

  /// Requires the bounds of the sizes of a node's output.
  void apply(StringRef tensor, Term term);
  /// Fails if an option has met no size.
  llvm::Error checkAllApplied() const;

private:
  void apply(Builder &builder, const std::string &name, const Extent &size);

  struct Bounds {
    int64_t least, greatest;
    bool isApplied = false;
  };
  std::map<std::string, Bounds> bounds;
  /// The names that the graph declares for the dimensions of each tensor.
  llvm::StringMap<SmallVector<std::string>> declared;
};

} // namespace qdq::importer

#endif // QDQ_IMPORT_MODEL_NAMEDSIZES_H
