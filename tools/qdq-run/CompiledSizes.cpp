//===- CompiledSizes.cpp - The sizes that a bundle is for -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CompiledSizes.h"

using namespace qdq;
using namespace qdq::tool;

bool CompiledSizes::areFixed() const {
  return llvm::all_of(inputs, std::mem_fn(&Port::isFixed));
}

ImportOptions
CompiledSizes::getOptions(llvm::ArrayRef<DeclaredInput> declared) const {
  ImportOptions options;
  for (auto [input, port] : llvm::zip(declared, inputs)) {
    if (port.isFixed())
      options.inputShapes[input.name].assign(port.spec.shape);
    if (port.isFixed() || !input.shape)
      continue;
    for (auto [axis, dimension] : llvm::enumerate(*input.shape)) {
      if (dimension.size)
        continue;
      Amount size = port.getDimension(axis);
      if (size.isFixed()) {
        options.dimensions[dimension.symbol] = size.getFixed();
      } else if (size.getKind() == Amount::Kind::Symbol) {
        // Most lower bounds come from the model, which will give them again.
        const Symbol &symbol = symbols[size.getIndex()];
        if (symbol.min > 1 || symbol.max != Symbol().max)
          options.bounds[dimension.symbol] = {symbol.min, symbol.max};
      }
    }
  }
  return options;
}
