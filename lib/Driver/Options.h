//===- Options.h - What a job's options mean ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DRIVER_OPTIONS_H
#define QDQ_DRIVER_OPTIONS_H

#include "QDQ/Import/Onnx.h"
#include "QDQ/Pipelines/Compile.h"
#include "runtime/Jobs/Options.h"

namespace qdq {

/// Adds the values of `dim` and of `shape` to `options`.
llvm::Error addShapes(llvm::ArrayRef<std::string> dimensions,
                      llvm::ArrayRef<std::string> shapes,
                      ImportOptions &options);

/// From `target`, `state` and `int8-activations`.
CompileOptions getCompileOptions(const JobOptions &options);

/// With `int8-activations=false`, withdraws what `module` allows.
void limitAccuracyLevels(mlir::ModuleOp module, const JobOptions &options);

/// Makes the lossy changes that `options` ask for, once `report`, which may be
/// null, has seen `module` whole.
mlir::LogicalResult applyLossyOptions(mlir::ModuleOp module,
                                      const JobOptions &options,
                                      Report *report);

} // namespace qdq

#endif // QDQ_DRIVER_OPTIONS_H
