//===- Dialects.cpp - QDQ's dialects and passes, for MLIR's C API ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ-c/Dialects.h"

#include "QDQ/Conversion/QDQToLinalg/QDQToLinalg.h"
#include "QDQ/Conversion/QuantToQDQ/QuantToQDQ.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/QDQ/QDQ.h"
#include "QDQ/Dialect/QDQ/Specialize.h"
#include "QDQ/Interfaces/Interfaces.h"
#include "QDQ/TransformOps/TransformOps.h"
#include "QDQ/Transforms/Passes.h"

#include "mlir/CAPI/Registration.h"

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(QDQ, qdq, qdq::QDQDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Irregular, irregular,
                                      qdq::irregular::IrregularDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Plan, plan, qdq::plan::PlanDialect)

void mlirQDQRegisterDialects(MlirDialectRegistry registry) {
  unwrap(registry)
      ->insert<qdq::QDQDialect, qdq::irregular::IrregularDialect,
               qdq::plan::PlanDialect>();
  qdq::registerInterfaces(*unwrap(registry));
  qdq::registerTransformOps(*unwrap(registry));
}

void mlirQDQRegisterPasses() {
  if (mlir::PassPipelineInfo::lookup("qdq-optimize"))
    return;
  qdq::registerQDQDialectPasses();
  qdq::registerQDQToLinalgPasses();
  qdq::registerQuantToQDQPasses();
  qdq::registerTransforms();
}
