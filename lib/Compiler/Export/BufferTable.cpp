//===- BufferTable.cpp - Where a plan's tensors are -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Export/BufferTable.h"

#include "Compiler/Export/Slabs.h"
#include "QDQ/Dialect/Plan/Programs.h"
#include "QDQ/Target/Checkpoint.h"

using namespace mlir;
using namespace qdq;

Value qdq::findMemory(Value tensor) {
  while (auto result = dyn_cast<OpResult>(tensor)) {
    Operation *op = result.getOwner();
    if (auto reuse = dyn_cast<plan::ReuseOp>(op); reuse && reuse.getCopy())
      tensor = reuse.getCopy();
    else if (auto launch = dyn_cast<plan::LaunchOp>(op))
      tensor = launch.getDestinations()[result.getResultNumber()];
    else if (auto call = dyn_cast<plan::ProgramCall>(op))
      tensor = call.getDestinationsMutable()[result.getResultNumber()].get();
    else
      break;
  }
  return tensor;
}

void BufferTable::addFunction(func::FuncOp function, const Frame &frame) {
  Block &body = function.front();
  for (auto scratch : body.getOps<plan::ScratchOp>())
    places[scratch] = {BufferRange::Kind::Scratch, 0,
                       frame.scratch + scratch.getOffset()};
  for (auto arena : body.getOps<plan::ArenaOp>())
    places[arena] = addArena();
  for (auto [argument, place] :
       llvm::zip_equal(body.getArguments(), frame.arguments))
    places[argument] = place;
  for (auto [result, place] :
       llvm::zip_equal(body.getTerminator()->getOperands(), frame.results))
    places[findMemory(result)] = place;
  if (function.isPrivate() || !body.getOps<plan::ProgramCall>().empty())
    constants.add(body);
}

Place BufferTable::locate(Value tensor) {
  tensor = findMemory(tensor);
  auto weight = tensor.getDefiningOp<plan::WeightOp>();
  // A tensor with no elements has no place.
  if (!weight)
    return places.lookup(tensor);
  auto [entry, isNew] =
      weights.try_emplace(constants.getLeader(weight.getValue()),
                          llvm::alignTo(weightsEnd, kBufferAlignment));
  if (isNew)
    weightsEnd =
        entry->second + plan::getStorageBytes(tensor.getType()).getNumber();
  return {BufferRange::Kind::Weight, 0, int64_t(entry->second)};
}

unsigned BufferTable::addBuffer(const Place &place, const Extent &bytes) {
  Amount size = values.get(bytes);
  bundle.buffers.push_back(
      {place.kind, place.index, values.get(place.offset), size});
  return bundle.buffers.size() - 1;
}

unsigned BufferTable::getBuffer(Value tensor) {
  tensor = findMemory(tensor);
  auto [entry, isNew] = numbers.try_emplace(tensor);
  if (isNew)
    entry->second =
        addBuffer(locate(tensor), plan::getStorageBytes(tensor.getType()));
  return entry->second;
}

LogicalResult BufferTable::writeWeights(Location loc) {
  MutableArrayRef<uint8_t> bytes;
  if (llvm::Error error =
          Blob::allocate(weightsEnd, bytes).moveInto(bundle.weights))
    return emitError(loc, "the weights: ") << toString(std::move(error));
  size_t done = 0;
  for (auto [value, offset] : weights) {
    int64_t size = plan::getStorageBytes(value.getType()).getNumber();
    if (failed(checkpoint(loc.getContext(), "packing weights", done++,
                          weights.size())) ||
        failed(evaluateInSlabs(value, bytes.slice(offset, size))))
      return failure();
  }
  return success();
}
