//===- Verify.h - Holds a device to the reference -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_VERIFY_H
#define QDQ_PIPELINES_VERIFY_H

#include "QDQ/Pipelines/Comparison.h"
#include "QDQ/Pipelines/Reference.h"

namespace qdq {

struct VerifyOptions {
  /// Allows no difference but that between two NaNs.
  bool exact = false;
  ReferenceOptions reference;
  /// Whether the device was given `CompileOptions::int8Activations`.
  bool int8Activations = false;
  /// Fills in `Verification::layers`, even if the outputs agree.
  bool tracesLayers = false;
};

/// Compiles a module for the device and runs it on the inputs being verified.
using DeviceRunner =
    llvm::function_ref<mlir::FailureOr<std::vector<Tensor>>(mlir::ModuleOp)>;

/// Compares `outputs`, which a device computed from `inputs`, with those of
/// `module` on the reference.
///
/// A code that rounds the other way moves many in the next layer, so a deep
/// network's outputs may drift with nothing wrong. If they are out of
/// tolerance, the device runs again, returning every layer, and each layer is
/// judged alone: the reference computes it from the device's previous layers,
/// with int8 activations where the model allows those and the device used them.
/// docs/Verifying.md gives the tolerances. Errors are reported as diagnostics.
mlir::FailureOr<Verification> verifyOutputs(mlir::ModuleOp module,
                                            llvm::ArrayRef<Tensor> inputs,
                                            llvm::ArrayRef<Tensor> outputs,
                                            DeviceRunner runOnDevice,
                                            const VerifyOptions &options = {});

} // namespace qdq

#endif // QDQ_PIPELINES_VERIFY_H
