//===- Dialects.h - QDQ's dialects and passes, for MLIR's C API -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_C_DIALECTS_H
#define QDQ_C_DIALECTS_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

// These are in QDQ::MlirC, and not in libQDQ.so, which has no MLIR. Call the
// functions that register passes from one thread; calling them again is
// harmless.

/// The dialects alone, without the interfaces that upstream's passes need.
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(QDQ, qdq);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Irregular, irregular);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Plan, plan);

/// Adds both dialects, upstream's interfaces on the qdq ops, and QDQ's ops of
/// the transform dialect.
MLIR_CAPI_EXPORTED void mlirQDQRegisterDialects(MlirDialectRegistry registry);

/// Registers the rewrites and the conversions, such as `qdq-optimize` and
/// `convert-qdq-to-linalg`, so that pipelines can name them.
MLIR_CAPI_EXPORTED void mlirQDQRegisterPasses(void);

/// Does both, and adds the back ends, such as `qdq-to-hsaco`, with all of
/// upstream's dialects. This one is in QDQ::Pipelines.
MLIR_CAPI_EXPORTED void mlirQDQRegisterCompiler(MlirDialectRegistry registry);

#ifdef __cplusplus
}
#endif

#endif // QDQ_C_DIALECTS_H
