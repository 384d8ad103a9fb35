//===- Compile.h - From a module to a bundle in one call ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_COMPILE_H
#define QDQ_PIPELINES_COMPILE_H

#include "QDQ/Runtime/Bundle.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace qdq {

class Report;
struct Tuning;

/// From qdq and linalg ops to a plan whose `plan.kernel` ops hold linalg ops,
/// with their schedules. Nothing is optimized: see `buildOptimizePipeline`.
void buildGPUPlanPipeline(mlir::OpPassManager &passes, llvm::StringRef target,
                          bool int8Activations = false);

/// From that plan to one that launches the kernels of a `gpu.binary`.
void buildGPUKernelPipeline(mlir::OpPassManager &passes,
                            llvm::StringRef target);

/// Registers `--qdq-to-plan`, `--plan-to-hsaco` and `--qdq-to-hsaco`.
void registerGPUPipelines();

/// The same two steps for `cpu` or an instruction set such as `cpu:avx2`. The
/// kernels end up in a global that holds a shared library.
void buildCPUPlanPipeline(mlir::OpPassManager &passes, llvm::StringRef target,
                          bool int8Activations = false);
void buildCPUKernelPipeline(mlir::OpPassManager &passes,
                            llvm::StringRef target);

/// Registers `--qdq-to-cpu-plan`, `--plan-to-host` and `--qdq-to-host`.
void registerCPUPipelines();

/// Explains what is wrong, unless `compile` accepts `target`.
llvm::Error verifyTarget(llvm::StringRef target);

struct CompileOptions {
  /// A chip or a target id, such as `gfx942` or `gfx942:sramecc+:xnack-`;
  /// `cpu`, for the best instruction set of this host; or one such as
  /// `cpu:avx2`.
  std::string target;
  /// If given, it records what becomes of each node.
  Report *report = nullptr;
  /// Quantizes to int8 the activations of matmuls that have quantized weights,
  /// as an `accuracy_level` of 4 does. This is lossy.
  bool int8Activations = false;
  /// Patterns such as `past*=present*`, which name the outputs that a session
  /// keeps as the inputs of its next run.
  std::vector<std::string> states = {};
  /// If given, measured schedules replace those of the cost model.
  Tuning *tuning = nullptr;
};

/// Optimizes and compiles the entry function of `module`. Each `?` stays
/// symbolic, and the bundle serves every size. `module` is left as it is.
/// Errors are emitted as diagnostics.
mlir::FailureOr<Bundle> compile(mlir::ModuleOp module,
                                const CompileOptions &options);

} // namespace qdq

#endif // QDQ_PIPELINES_COMPILE_H
