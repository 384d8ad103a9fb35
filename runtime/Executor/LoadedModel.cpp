//===- LoadedModel.cpp - A model that is ready to run ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/LoadedModel.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"

#include <chrono>

using namespace qdq;
using namespace llvm;
using Clock = std::chrono::steady_clock;

LoadedModel::~LoadedModel() = default;

Expected<std::vector<Tensor>> LoadedModel::run(ArrayRef<Tensor> arguments) {
  if (arguments.size() != inputs.size())
    return makeError("expected {0} inputs, but got {1}", inputs.size(),
                     arguments.size());
  for (auto [port, argument] : zip_equal(inputs, arguments))
    if (argument.getElementType() != port.spec.elementType ||
        !port.acceptsShape(argument.getShape()))
      return makeError("expected input '{0}' to be {1}, but got {2}", port.name,
                       port.describeType(), argument.getSpec());
  return execute(arguments);
}

Error LoadedModel::checkPointers(size_t numInputs, size_t numOutputs) const {
  if (numInputs != inputs.size() || numOutputs != outputs.size())
    return makeError("expected {0} inputs and {1} outputs, but got {2} and {3}",
                     inputs.size(), outputs.size(), numInputs, numOutputs);
  for (const Port &port : concat<const Port>(inputs, outputs))
    if (!port.isFixed())
      return makeError("'{0}' is {1}, so a pointer alone does not describe it",
                       port.name, port.describeType());
  return Error::success();
}

Error LoadedModel::runInPlace(ArrayRef<const void *> arguments,
                              ArrayRef<void *> results) {
  if (Error error = checkPointers(arguments.size(), results.size()))
    return error;
  std::vector<Tensor> tensors;
  for (auto [port, argument] : zip_equal(inputs, arguments)) {
    const auto *bytes = static_cast<const uint8_t *>(argument);
    tensors.emplace_back(port.spec,
                         std::vector(bytes, bytes + port.spec.getByteSize()));
  }
  Expected<std::vector<Tensor>> computed = execute(tensors);
  if (!computed)
    return computed.takeError();
  for (auto [tensor, result] : zip_equal(*computed, results))
    copy(tensor.getBytes(), static_cast<uint8_t *>(result));
  return Error::success();
}

Expected<double> LoadedModel::timeRun(ArrayRef<Tensor> arguments) {
  Clock::time_point start = Clock::now();
  if (Error error = execute(arguments).takeError())
    return error;
  return std::chrono::duration<double, std::milli>(Clock::now() - start)
      .count();
}

Expected<double> LoadedModel::benchmark(ArrayRef<Tensor> arguments) {
  constexpr size_t kMinRuns = 5, kMaxRuns = 1000;
  if (Error error = run(arguments).takeError())
    return error;

  std::vector<double> times;
  Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);
  while (times.size() < kMinRuns ||
         (times.size() < kMaxRuns && Clock::now() < deadline))
    if (Error error = timeRun(arguments).moveInto(times.emplace_back()))
      return error;
  sort(times);
  return times[times.size() / 2];
}
