//===- Registration.h - Dialects and passes for a tool --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_REGISTRATION_H
#define QDQ_PIPELINES_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace qdq {

/// Adds QDQ's dialects, and the upstream ones that its pipelines go through.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes QDQ's passes and pipelines available by name.
void registerPasses();

} // namespace qdq

#endif // QDQ_PIPELINES_REGISTRATION_H
