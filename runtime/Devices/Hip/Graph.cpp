//===- Graph.cpp - Records launches once, to replay them ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Graphs are built node by node. Capturing the stream would be shorter, but
// while any stream is captured, HIP fails a hipMemcpy on any other thread.

#include "runtime/Devices/Hip/Graph.h"

#include "runtime/Bundle/Limits.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"

using namespace llvm;
using namespace qdq::hip;
using qdq::runtime::Batch;
using qdq::runtime::Command;
using qdq::runtime::CopyCall;
using qdq::runtime::KernelCall;

PackedCall::PackedCall(const KernelCall &call)
    : function(static_cast<Function>(const_cast<void *>(call.kernel))) {
  call.launch->packArguments(call.arguments, bytes);
  size = bytes.size();
  extra = {toPointer(BufferPointer), bytes.data(), toPointer(BufferSize), &size,
           toPointer(End)};
}

/// The workgroups along x to record, or 0 for a copy. A small open grid is
/// doubled. A large one gets a quarter more, since idle workgroups are not
/// free.
static uint32_t chooseGrid(const Command *command) {
  const auto *call = std::get_if<KernelCall>(command);
  if (!call || !call->launch->isGridOpen)
    return call ? call->grid[0] : 0;
  int64_t needed = call->grid[0];
  return std::min(needed + std::max(std::min<int64_t>(needed, 256), needed / 4),
                  qdq::runtime::getMaxWorkgroups(*call->launch, /*axis=*/0));
}

/// Whether each of the `recorded` grids is enough, and not far too large, as it
/// would be for the next conversation after a long one.
static bool suit(ArrayRef<uint32_t> recorded, const Batch &batch) {
  return equal(
      recorded, batch.commands, [](uint32_t grid, const Command *command) {
        const auto *call = std::get_if<KernelCall>(command);
        return !call ||
               (call->grid[0] <= grid && grid / 2 <= chooseGrid(command));
      });
}

/// Adds `command` after `last`, which it then replaces.
static Error append(Context gpu, Graph graph, GraphNode &last,
                    const Command &command) {
  GraphNode previous = last;
  size_t numDependencies = previous ? 1 : 0;
  if (const auto *copy = std::get_if<CopyCall>(&command))
    return gpu.call(gpu.hip.hipGraphAddMemcpyNode1D, &last, graph, &previous,
                    numDependencies, toPointer(copy->to), toPointer(copy->from),
                    copy->size, CopyKind::DeviceToDevice);

  const auto &call = std::get<KernelCall>(command);
  PackedCall packed(call);
  KernelNodeParams node = {};
  copy(call.launch->block, node.block);
  copy(call.grid, node.grid);
  node.grid[0] = chooseGrid(&command);
  node.function = packed.function;
  node.extra = packed.extra.data();
  node.ldsBytes = call.ldsBytes;
  return gpu.call(gpu.hip.hipGraphAddKernelNode, &last, graph, &previous,
                  numDependencies, &node);
}

static Expected<GraphExec> record(Context gpu, const Batch &batch) {
  Graph graph = nullptr;
  if (Error error = gpu.call(gpu.hip.hipGraphCreate, &graph, /*flags=*/0))
    return error;
  scope_exit destroy([&] { gpu.release(gpu.hip.hipGraphDestroy, graph); });

  GraphNode last = nullptr;
  if (!batch.tables.empty())
    if (Error error = gpu.call(gpu.hip.hipGraphAddMemcpyNode1D, &last, graph,
                               /*dependencies=*/nullptr, 0,
                               toPointer(batch.tablesAddress),
                               const_cast<uint8_t *>(batch.tables.data()),
                               batch.tables.size(), CopyKind::HostToDevice))
      return error;
  for (const Command *command : batch.commands)
    if (Error error = append(gpu, graph, last, *command))
      return error;
  GraphExec result = nullptr;
  if (Error error = gpu.call(gpu.hip.hipGraphInstantiate, &result, graph,
                             /*failedNode=*/nullptr, /*log=*/nullptr, 0))
    return error;
  return result;
}

/// Lists all that a graph fixes of a batch, but for the open grids. A command's
/// address stands for the rest, and shows which commands were left out.
static void listNumbers(const Batch &batch, std::vector<uint64_t> &numbers) {
  numbers.clear();
  for (const Command *command : batch.commands) {
    numbers.push_back(reinterpret_cast<uintptr_t>(command));
    if (const auto *copy = std::get_if<CopyCall>(command)) {
      append_values(numbers, copy->from, copy->to, copy->size);
      continue;
    }
    const auto &call = std::get<KernelCall>(*command);
    append_range(numbers, drop_begin(call.grid, call.launch->isGridOpen));
    numbers.push_back(call.ldsBytes);
    append_range(numbers, call.arguments);
  }
}

GraphCache::~GraphCache() {
  for (History &history : make_second_range(histories))
    for (Variant &variant : history.variants)
      discard(variant);
}

void GraphCache::discard(Variant &variant) {
  variant.submissions = 0;
  if (!variant.graph)
    return;
  // The graph may still be running, in a loop's earlier iteration.
  gpu.release(gpu.hip.hipStreamSynchronize, stream);
  gpu.release(gpu.hip.hipGraphExecDestroy, std::exchange(variant.graph, {}));
}

void GraphCache::moveToFront(History &history, const Batch &batch) {
  listNumbers(batch, numbers);
  auto *found = find_if(history.variants, [&](const Variant &variant) {
    return variant.numbers == numbers;
  });
  if (found == history.variants.end()) {
    discard(*--found);
    found->numbers.swap(numbers);
  } else if (found->graph && !suit(found->grids, batch)) {
    // It has come before, so it is recorded again at once.
    discard(*found);
    found->submissions = 1;
  }
  std::rotate(history.variants.begin(), found, found + 1);
}

GraphExec GraphCache::lookUp(const Batch &batch) {
  if (batch.commands.size() < 2)
    return nullptr;
  History &history = histories[&batch];
  if (std::exchange(history.version, batch.version) != batch.version)
    moveToFront(history, batch);

  // If HIP cannot record the commands, they go on running as they first did.
  Variant &variant = history.variants.front();
  if (++variant.submissions == 2) {
    consumeError(record(gpu, batch).moveInto(variant.graph));
    variant.grids.resize(batch.commands.size());
    transform(batch.commands, variant.grids.begin(), chooseGrid);
  }
  return variant.graph;
}
