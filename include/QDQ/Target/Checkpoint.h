//===- Checkpoint.h - Follows a compile, and stops it ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_CHECKPOINT_H
#define QDQ_TARGET_CHECKPOINT_H

#include "mlir/IR/Action.h"
#include "mlir/IR/MLIRContext.h"

namespace qdq {

/// A point where a compile says how far it is. An action handler that does not
/// run the action makes the compile fail there, with no diagnostic. Any thread
/// of the context may reach one.
struct CheckpointAction : mlir::tracing::ActionImpl<CheckpointAction> {
  CheckpointAction(llvm::StringRef stage, size_t done, size_t total)
      : stage(stage), done(done), total(total) {}

  // NOLINTNEXTLINE(readability-identifier-naming)
  static constexpr llvm::StringLiteral tag = "qdq-checkpoint";

  /// As in "compiling kernels".
  llvm::StringRef stage;
  /// The finished and all parts of the stage, if it has parts.
  size_t done, total;
};

/// Fails if the compile is to stop.
inline mlir::LogicalResult checkpoint(mlir::MLIRContext *context,
                                      llvm::StringRef stage, size_t done = 0,
                                      size_t total = 0) {
  bool goesOn = false;
  context->executeAction([&] { goesOn = true; },
                         CheckpointAction(stage, done, total));
  return mlir::success(goesOn);
}

} // namespace qdq

#endif // QDQ_TARGET_CHECKPOINT_H
