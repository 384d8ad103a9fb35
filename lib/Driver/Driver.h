//===- Driver.h - The compiler behind a job -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DRIVER_DRIVER_H
#define QDQ_DRIVER_DRIVER_H

#include "runtime/Jobs/RunJob.h"

#include "mlir/IR/BuiltinOps.h"

namespace qdq {

class Report;

const Compiler &getCompiler();

/// For a program that has the compiler linked in.
CompilerSource getLinkedCompiler();

/// Compiles a module that is loaded already, or takes its bundle from the
/// cache. The key is then the module itself, which may have been specialized to
/// the data of a run. Diagnostics become the messages of the result, or of a
/// `CompileError`. A `report` has to see the compile, and so bypasses the
/// cache, as tuning does.
llvm::Expected<Compiled> compileThroughCache(mlir::ModuleOp module,
                                             const JobOptions &options,
                                             Report *report);

} // namespace qdq

#endif // QDQ_DRIVER_DRIVER_H
