//===- CompiledSizes.h - The sizes that a bundle is for -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_QDQRUN_COMPILEDSIZES_H
#define QDQ_TOOLS_QDQRUN_COMPILEDSIZES_H

#include "QDQ/Pipelines/ModelFile.h"
#include "QDQ/Runtime/Plan.h"

namespace qdq::tool {

/// What a bundle takes for the sizes of its inputs.
struct CompiledSizes {
  bool areFixed() const;
  /// The `--dim` and `--shape` flags under which a model with these inputs
  /// compiles for the same sizes.
  ImportOptions getOptions(llvm::ArrayRef<DeclaredInput> declared) const;

  std::vector<Port> inputs;
  std::vector<Symbol> symbols;
};

} // namespace qdq::tool

#endif // QDQ_TOOLS_QDQRUN_COMPILEDSIZES_H
