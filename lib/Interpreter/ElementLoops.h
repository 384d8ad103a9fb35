//===- ElementLoops.h - Runs a block of scalar ops over arrays ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_INTERPRETER_ELEMENTLOOPS_H
#define QDQ_INTERPRETER_ELEMENTLOOPS_H

#include "Interpreter/Values.h"
#include "QDQ/Support/ElementType.h"

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

namespace qdq::interpreter {

/// Whether `type` is a scalar that has an `ElementType`, or a static tensor of
/// one.
bool isSupportedType(mlir::Type type);
/// The type of a supported scalar, or of a tensor's elements.
ElementType getElementType(mlir::Value value);
/// The encoding of an integer or a float attribute.
uint64_t getScalarBits(mlir::Attribute attribute);

/// Whether every result is a sum of loops times constants, plus a constant.
bool isLinear(mlir::AffineMap map);
/// The view of `array` that loops of the given sizes see through a linear map.
/// Fails if that reaches outside the array.
llvm::Expected<Array> getView(const Array &array, mlir::AffineMap map,
                              llvm::ArrayRef<int64_t> loops);

bool canRunInBody(mlir::Operation *op);

/// The arrays that a body reads and writes, all indexed by the loops.
class ElementLoops {
public:
  /// `captures` has the values that a body uses and does not define.
  ElementLoops(llvm::ArrayRef<int64_t> loops, const Values &captures)
      : loops(loops), captures(captures) {}

  llvm::ArrayRef<int64_t> getLoops() const { return loops; }
  /// Gives the body its next argument.
  void addInput(Array array) { inputs.push_back(std::move(array)); }
  /// Takes the body's next result.
  void addOutput(Array array) { outputs.push_back(std::move(array)); }

  llvm::Error run(mlir::Block &body, mlir::ValueRange results);

private:
  llvm::SmallVector<int64_t> loops;
  const Values &captures;
  std::vector<Array> inputs;
  std::vector<Array> outputs;
};

} // namespace qdq::interpreter

#endif // QDQ_INTERPRETER_ELEMENTLOOPS_H
