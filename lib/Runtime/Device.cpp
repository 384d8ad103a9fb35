//===- Device.cpp - A model that is ready to run --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Device.h"

#include "QDQ/Support/Error.h"

#include "llvm/ADT/STLExtras.h"

using namespace qdq;
using namespace llvm;

LoadedModel::~LoadedModel() = default;

Expected<std::vector<Tensor>> LoadedModel::run(ArrayRef<Tensor> arguments) {
  if (arguments.size() != inputs.size())
    return makeError("expected {0} inputs, but got {1}", inputs.size(),
                     arguments.size());
  for (auto [port, argument] : zip_equal(inputs, arguments))
    if (argument.getSpec() != port.spec)
      return makeError("expected input '{0}' to be {1}, but got {2}", port.name,
                       port.spec, argument.getSpec());
  return execute(arguments);
}
