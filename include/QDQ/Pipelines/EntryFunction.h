//===- EntryFunction.h - The function that is the model -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_ENTRYFUNCTION_H
#define QDQ_PIPELINES_ENTRYFUNCTION_H

#include "QDQ/Runtime/Bundle.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace qdq {

/// The module's one public function. Of several, it is `@main`, or else the one
/// that nothing calls. It must have a body of one block.
mlir::FailureOr<mlir::func::FuncOp> getEntryFunction(mlir::ModuleOp module);

/// Makes the function of that `name`, or else the one above, the only public
/// one, and erases the functions that it does not need.
llvm::LogicalResult selectEntryFunction(mlir::ModuleOp module,
                                        llvm::StringRef name = "");

/// An argument's `qdq.name`, or else `input_N`.
std::string getInputName(mlir::func::FuncOp function, unsigned index);
std::string getOutputName(mlir::func::FuncOp function, unsigned index);

struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// Emits an error unless every argument and result is a tensor, of static shape
/// unless it `mayBeDynamic`. A `?` gives `Port::kDynamic`, with no size yet.
mlir::FailureOr<Signature> getSignature(mlir::func::FuncOp function,
                                        bool mayBeDynamic = false);

/// The names of the nodes that `loc` came from, or else its file and line.
std::string describeLocation(mlir::Location loc);

} // namespace qdq

#endif // QDQ_PIPELINES_ENTRYFUNCTION_H
