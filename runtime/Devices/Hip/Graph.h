//===- Graph.h - Records launches once, to replay them --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_DEVICES_HIP_GRAPH_H
#define QDQ_RUNTIME_DEVICES_HIP_GRAPH_H

#include "runtime/Devices/Hip/Library.h"
#include "runtime/Devices/Stream.h"

#include "llvm/ADT/DenseMap.h"

namespace qdq::hip {

/// A call's kernel and arguments, in the form that launches and graphs take.
class PackedCall {
public:
  explicit PackedCall(const runtime::KernelCall &call);
  PackedCall(const PackedCall &) = delete;

  Function function;
  /// Points into this object.
  std::array<void *, 5> extra;

private:
  llvm::SmallVector<uint8_t, 256> bytes;
  size_t size;
};

/// The graphs of one stream's batches. Launching a graph takes one call,
/// however many kernels it has.
///
/// A batch is recorded the second time that it comes with the same addresses
/// and sizes, so one whose sizes change in every run never pays for a graph.
/// Tables and open grids do not count: a graph starts by uploading the former,
/// and has workgroups to spare for the latter.
class GraphCache {
public:
  GraphCache(Context gpu, Stream stream) : gpu(gpu), stream(stream) {}
  GraphCache(const GraphCache &) = delete;
  ~GraphCache();

  /// Null if the commands are to be issued one by one.
  GraphExec lookUp(const runtime::Batch &batch);

private:
  /// A batch with one choice of addresses and sizes.
  struct Variant {
    std::vector<uint64_t> numbers;
    uint64_t submissions = 0;
    GraphExec graph = nullptr;
    /// For each command, the workgroups along x that the graph has.
    std::vector<uint32_t> grids;
  };
  struct History {
    std::optional<uint64_t> version;
    /// The latest first. A state that alternates between two buffers takes two.
    std::array<Variant, 4> variants;
  };

  void moveToFront(History &history, const runtime::Batch &batch);
  void discard(Variant &variant);

  Context gpu;
  Stream stream;
  llvm::DenseMap<const runtime::Batch *, History> histories;
  /// Kept so that a lookup allocates nothing.
  std::vector<uint64_t> numbers;
};

} // namespace qdq::hip

#endif // QDQ_RUNTIME_DEVICES_HIP_GRAPH_H
