//===- Operations.cpp - The table of operations ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Instructions/Vector/Operations.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace qdq::emulator {

Operation &OperationTable::add(StringRef names, ArrayRef<Type> types,
                               Lifted lifted) {
  Operation &operation = *operations.emplace_back(new Operation);
  operation.function = lifted.function;
  operation.result = types.front();
  for (size_t i = 1; i <= lifted.arity; ++i)
    operation.sources.push_back(types[std::min(i, types.size() - 1)]);
  for (StringRef name : split(names, ' ')) {
    assert(!byName.contains(name) && "operation is defined twice");
    byName[name] = &operation;
  }
  return operation;
}

const Operation *OperationTable::find(StringRef name) {
  static const OperationTable table = [] {
    OperationTable result;
    addComparisons(result);
    addConversions(result);
    addFloatOperations(result);
    addIntegerOperations(result);
    return result;
  }();
  return table.byName.lookup(name);
}

} // namespace qdq::emulator
