//===- Values.h - What the interpreter has computed -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_INTERPRETER_VALUES_H
#define QDQ_INTERPRETER_VALUES_H

#include "Interpreter/Array.h"

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

namespace qdq::interpreter {

/// A scalar is an array of rank 0, and a 4- or 2-bit element has a byte to
/// itself.
using Values = llvm::DenseMap<mlir::Value, Array>;

} // namespace qdq::interpreter

#endif // QDQ_INTERPRETER_VALUES_H
