//===- Steps.h - A graph as calls of small functions ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_VERIFY_REFERENCE_STEPS_H
#define QDQ_VERIFY_REFERENCE_STEPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

namespace qdq::reference {

/// One op of the graph, as a call from tensors to tensors.
struct Step {
  mlir::Operation *op;
  std::string function;
  /// Arguments of the graph, constants, and results of earlier steps.
  llvm::SmallVector<mlir::Value> arguments;
};

/// A function for each op keeps every pass linear in the size of the graph,
/// lets the ops of repeated layers share code, and keeps weights out of LLVM.
struct Steps {
  std::vector<Step> steps;
  /// The values that the graph returns.
  llvm::SmallVector<mlir::Value> results;
  mlir::OwningOpRef<mlir::ModuleOp> functions;
  /// About how many loop iterations each function runs, over all its steps.
  llvm::StringMap<double> iterations;
  /// The messages that `kFailFunction` is given the index of.
  std::vector<std::string> failures;
};

/// What the lowered functions call on the host.
///
/// `void *(uint64_t size)`; the name is upstream's.
constexpr llvm::StringLiteral kAllocateFunction = "_mlir_memref_to_llvm_alloc";
/// `void(uint64_t message)`, which does not return.
constexpr llvm::StringLiteral kFailFunction = "qdq_fail";
/// `uint64_t(uint64_t elementType, double value)`, as `encodeElement`.
constexpr llvm::StringLiteral kEncodeFunction = "qdq_encode";

/// Whether each step that needs a result of `op` has its own copy of `op`.
/// Steps pass only tensors to each other, so that goes for scalars. It also
/// goes for `tensor.empty`, and for constants of a type that `Tensor` lacks, as
/// i48.
bool isRecomputed(mlir::Operation *op);

/// Splits `graph`, which must outlive the result, into steps.
Steps splitIntoSteps(mlir::func::FuncOp graph);

/// Takes the program's functions to the LLVM dialect. Each takes and returns
/// row-major memrefs, leaves its arguments unchanged, and frees nothing.
mlir::LogicalResult lowerToLLVM(Steps &program);

} // namespace qdq::reference

#endif // QDQ_VERIFY_REFERENCE_STEPS_H
