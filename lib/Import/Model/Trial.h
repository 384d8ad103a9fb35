//===- Trial.h - An import that goes on after a refusal -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_MODEL_TRIAL_H
#define QDQ_LIB_IMPORT_MODEL_TRIAL_H

#include "Import/Scope.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace qdq::importer {

/// Builds a function as an import does, but one node at a time. The outputs of
/// a node that is refused may become further arguments.
class Trial {
  mlir::OwningOpRef<mlir::func::FuncOp> function;

public:
  Trial(const OnnxModel::File &file, mlir::MLIRContext &context,
        Symbols &symbols);

  /// See `Symbols::Origin` for `isForeign`. `data` may be null.
  llvm::Error addArgument(StringRef name, const OnnxInput &input,
                          bool isForeign, const Tensor *data = nullptr);
  /// Unless `name` is defined, makes it an argument as the graph declares it.
  llvm::Error provide(StringRef name, bool isForeign = true);
  /// The node's operator must be in the table.
  llvm::Error importNode(const onnx::NodeProto &node);

  ImportState state;
  Scope scope;

private:
  mlir::ScopedDiagnosticHandler handler;
  llvm::StringMap<const onnx::ValueInfoProto *> declarations;
};

} // namespace qdq::importer

#endif // QDQ_LIB_IMPORT_MODEL_TRIAL_H
