//===- Stopwatch.cpp - Times launches on made-up data ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Tuning/Stopwatch.h"

#include "runtime/Bundle/Limits.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/ScopeExit.h"

#include <random>

using namespace mlir;
using namespace qdq;
using llvm::Error;
using llvm::Expected;

/// A lap repeats a short kernel for about this long, to outlast the clock's
/// grain.
constexpr double kLapMilliseconds = 1;
constexpr int64_t kMaxRepeats = 200;
/// Entrants take turns, so that other work on the machine slows all alike. Slow
/// ones get the fewest rounds.
constexpr unsigned kMinRounds = 3, kMaxRounds = 15;
constexpr double kRaceMilliseconds = 250;

/// A launch with its numbers, as a batch would hold it.
struct Stopwatch::Call {
  /// `numbers` points to this.
  std::unique_ptr<Launch> launch = std::make_unique<Launch>();
  runtime::KernelCall numbers;
};

Expected<Stopwatch> Stopwatch::create(Device &device, const Bundle &bundle) {
  Stopwatch stopwatch(device);
  if (Error error = device.loadCode(bundle).moveInto(stopwatch.code))
    return error;
  if (Error error = device.createStream().moveInto(stopwatch.stream))
    return error;
  return stopwatch;
}

/// Codes are random, since a GPU runs faster on zeros. A float of bytes 0x3c is
/// positive and normal in every format, so no CPU takes a slow path for it.
Expected<std::unique_ptr<runtime::Allocation>>
Stopwatch::makeTensor(Type type, const SymbolValues &values) {
  std::vector<uint8_t> bytes(llvm::alignTo(
      values.evaluate(plan::getStorageBytes(type)), kBufferAlignment));
  Type element = getElementTypeOrSelf(type);
  if (isa<FloatType>(element))
    llvm::fill(bytes, 0x3c);
  else if (!element.isInteger(1))
    std::generate(bytes.begin(), bytes.end(), std::minstd_rand());
  auto memory = device->allocate(bytes.size(), "a tensor to tune on");
  if (memory)
    if (Error error = device->upload((*memory)->address, bytes))
      return error;
  return memory;
}

Expected<double> Stopwatch::time(ArrayRef<Call> calls, int64_t repeats) {
  if (Error error = stream->startTimer())
    return error;
  for (int64_t repeat = 0; repeat < repeats; ++repeat)
    for (const Call &call : calls)
      if (Error error = stream->launch(call.numbers))
        return error;
  return stream->stopTimer();
}

/// All but the kernel's handle. The buffers come first among its arguments.
static Error describe(plan::LaunchOp op, ArrayRef<DeviceAddress> buffers,
                      const SymbolValues &values, Launch &launch,
                      runtime::KernelCall &call) {
  launch.kernel = op.getKernel();
  launch.block[0] = op.getBlock();
  call.launch = &launch;
  Extents grid = {op.getGrid(), op.getGridY().value_or(1), 1};
  for (auto [axis, size] : llvm::enumerate(grid)) {
    if (Error error =
            runtime::checkWorkgroups(launch, axis, values.evaluate(size)))
      return error;
    call.grid[axis] = values.evaluate(size);
  }
  call.ldsBytes = values.evaluate(op.getWorkspace());

  launch.arguments.assign(buffers.size(), BufferArgument{0});
  call.arguments = buffers;
  ElementType type =
      op.getSizeBits() == 32 ? ElementType::I32 : ElementType::I64;
  if (ArrayAttr sizes = op.getSizesAttr())
    for (Attribute size : sizes) {
      launch.arguments.emplace_back(AmountArgument{type, {}});
      call.arguments.push_back(values.evaluate(plan::getExtent(size)));
    }
  return Error::success();
}

Expected<SmallVector<double>> Stopwatch::race(ArrayRef<Entrant> entrants,
                                              TypeRange operands,
                                              const SymbolValues &values) {
  std::vector<std::unique_ptr<runtime::Allocation>> tensors;
  SmallVector<DeviceAddress> buffers;
  for (Type type : operands) {
    if (Error error = makeTensor(type, values).moveInto(tensors.emplace_back()))
      return error;
    buffers.push_back(tensors.back()->address);
  }
  // No launch may outlast its tensors.
  llvm::scope_exit drain([&] { consumeError(stream->wait()); });

  std::vector<std::vector<Call>> calls(entrants.size());
  for (auto [entrant, own] : llvm::zip_equal(entrants, calls)) {
    for (plan::LaunchOp op : entrant) {
      if (values.evaluate(op.getGrid()) == 0)
        continue;
      Call &call = own.emplace_back();
      if (Error error =
              describe(op, buffers, values, *call.launch, call.numbers))
        return error;
      if (Error error = code->getKernel(call.launch->kernel)
                            .moveInto(call.numbers.kernel))
        return error;
    }
    // The first launch pays for loading code and for touching memory.
    if (Error error = time(own, 1).takeError())
      return error;
  }
  double single = 0;
  if (Error error = time(calls.front(), 1).moveInto(single))
    return error;

  auto repeats =
      int64_t(std::clamp<double>(kLapMilliseconds / single, 1, kMaxRepeats));
  SmallVector<double> least(entrants.size(), INFINITY);
  double spent = 0;
  for (unsigned round = 0;
       round < (spent < kRaceMilliseconds ? kMaxRounds : kMinRounds); ++round)
    for (auto [own, best] : llvm::zip_equal(calls, least)) {
      Expected<double> lap = time(own, repeats);
      if (!lap)
        return lap.takeError();
      spent += *lap;
      best = std::min(best, *lap / double(repeats));
    }
  return least;
}
