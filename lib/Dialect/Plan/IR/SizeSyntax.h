//===- SizeSyntax.h - The `custom<Size>` directive ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_IR_SIZESYNTAX_H
#define QDQ_DIALECT_PLAN_IR_SIZESYNTAX_H

#include "QDQ/Dialect/Plan/Sizes.h"

namespace qdq::plan {

mlir::ParseResult parseSize(mlir::OpAsmParser &parser, mlir::Attribute &size);
void printSize(mlir::OpAsmPrinter &printer, mlir::Operation *op,
               mlir::Attribute size);

} // namespace qdq::plan

#endif // QDQ_DIALECT_PLAN_IR_SIZESYNTAX_H
