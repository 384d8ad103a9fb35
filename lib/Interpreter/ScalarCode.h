//===- ScalarCode.h - Scalar code, run a tile at a time -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_INTERPRETER_SCALARCODE_H
#define QDQ_INTERPRETER_SCALARCODE_H

#include "Interpreter/Array.h"
#include "QDQ/Support/ElementType.h"

#include "llvm/ADT/FloatingPointMode.h"
#include "llvm/Support/Error.h"

#include <functional>

namespace qdq::interpreter {

/// A scalar at every point of a tile. Each lane has its bits, zero-extended.
struct Register {
  uint64_t *lanes = nullptr;
  ElementType type = ElementType::I64;
};

/// Straight-line code over a loop nest. Each step runs on a whole tile, so the
/// cost of dispatch is shared by hundreds of elements. An array that is given
/// to it is indexed by the loops: it has the shape of the nest.
class ScalarCode {
public:
  explicit ScalarCode(llvm::ArrayRef<int64_t> loops) : loops(loops) {}

  /// Whether `apply` knows the `arith` or `math` op of this name. It also has
  /// `order.signed`, `order.unsigned` and `order.float`, which give 0, 1, 2 or
  /// 3 for less, equal, greater or unordered.
  static bool hasOperation(llvm::StringRef name);

  Register constant(uint64_t bits, ElementType type);
  Register index(unsigned loop);
  Register load(const Array &array, ElementType type);
  /// Looks up `table`, which may have any shape.
  Register extract(const Array &table, llvm::ArrayRef<Register> indices,
                   ElementType type);
  Register apply(llvm::StringRef name, llvm::ArrayRef<Register> operands,
                 ElementType type);
  /// Converts a float to the narrower `type`, rounding as `mode` says.
  Register truncate(Register value, ElementType type, llvm::RoundingMode mode);
  /// Points that share an element overwrite it in the order of the loops.
  /// Together with a load that makes a reduction.
  void store(Register value, const Array &array);

  /// Fails if an extract is out of bounds.
  llvm::Error run();

private:
  using Step = std::function<void(int64_t count, llvm::ArrayRef<Lanes>)>;

  Register createRegister(ElementType type);
  Register signExtend(Register value);
  Register toDouble(Register value);
  Register fromDouble(Register value, ElementType type);
  template <typename Function>
  Register map(Register value, ElementType type, Function function);

  llvm::SmallVector<int64_t> loops;
  std::vector<std::vector<uint64_t>> registers;
  std::vector<Array> arrays;
  std::vector<Step> steps;
  /// The loops along which some store may come back to an element.
  llvm::SmallVector<unsigned> sequentialLoops;
  std::string failure;
};

} // namespace qdq::interpreter

#endif // QDQ_INTERPRETER_SCALARCODE_H
