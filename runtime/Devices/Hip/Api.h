//===- Api.h - The part of HIP that QDQ calls -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// HIP is loaded at run time, so that one build serves machines with and without
// ROCm. test/Runtime/hip-declarations.test holds this file to HIP's headers.

#ifndef QDQ_RUNTIME_DEVICES_HIP_API_H
#define QDQ_RUNTIME_DEVICES_HIP_API_H

#include <cstddef>
#include <cstdint>

// HIP's handles point to these.
struct hipGraphExec;
struct hipGraphNode;
struct ihipEvent_t;
struct ihipGraph;
struct ihipModule_t;
struct ihipModuleSymbol_t;
struct ihipStream_t;

namespace qdq::hip {

using Event = ihipEvent_t *;
using Function = ihipModuleSymbol_t *;
using Graph = ihipGraph *;
using GraphExec = hipGraphExec *;
using GraphNode = hipGraphNode *;
using Module = ihipModule_t *;
using Stream = ihipStream_t *;

enum class Status : int { Success = 0, NoDevice = 100 };

/// The markers in the `extra` argument of hipModuleLaunchKernel.
enum LaunchMarker : uintptr_t { BufferPointer = 1, BufferSize = 2, End = 3 };

enum class CopyKind : int { HostToDevice = 1, DeviceToDevice = 3 };

/// A launch in a graph.
struct KernelNodeParams {
  uint32_t block[3];
  void **extra;
  Function function;
  uint32_t grid[3];
  void **parameters;
  unsigned ldsBytes;
};

/// The struct of device properties, which starts with the product's name.
/// ROCm 6 rearranged it, and gave the new one a function of its own.
struct PropertiesLayout {
  const char *function;
  size_t targetOffset, integratedOffset;
};
constexpr PropertiesLayout kRocm6Properties = {"hipGetDevicePropertiesR0600",
                                               1160, 396};
constexpr PropertiesLayout kRocm5Properties = {"hipGetDeviceProperties", 396,
                                               652};
constexpr size_t kPropertyTextSize = 256;
/// More than either layout takes.
constexpr size_t kPropertiesSize = 4096;

// clang-format off
/// Calls `X(name, parameter types...)` for each function that returns a Status.
#define QDQ_FOR_EACH_HIP_FUNCTION(X)                                           \
  X(hipGetDeviceCount, int *)                                                  \
  X(hipGetDevice, int *)                                                       \
  X(hipSetDevice, int)                                                         \
  X(hipRuntimeGetVersion, int *)                                               \
  X(hipMalloc, void **, size_t)                                                \
  X(hipFree, void *)                                                           \
  X(hipMemsetAsync, void *, int, size_t, qdq::hip::Stream)                     \
  X(hipMemcpyHtoDAsync, void *, void *, size_t, qdq::hip::Stream)              \
  X(hipMemcpyDtoHAsync, void *, void *, size_t, qdq::hip::Stream)              \
  X(hipMemcpyDtoDAsync, void *, void *, size_t, qdq::hip::Stream)              \
  X(hipModuleLoadData, qdq::hip::Module *, const void *)                       \
  X(hipModuleUnload, qdq::hip::Module)                                         \
  X(hipModuleGetFunction, qdq::hip::Function *, qdq::hip::Module,              \
    const char *)                                                              \
  X(hipModuleLaunchKernel, qdq::hip::Function, unsigned, unsigned, unsigned,   \
    unsigned, unsigned, unsigned, unsigned, qdq::hip::Stream, void **,         \
    void **)                                                                   \
  X(hipStreamCreate, qdq::hip::Stream *)                                       \
  X(hipStreamDestroy, qdq::hip::Stream)                                        \
  X(hipStreamSynchronize, qdq::hip::Stream)                                    \
  X(hipEventCreate, qdq::hip::Event *)                                         \
  X(hipEventDestroy, qdq::hip::Event)                                          \
  X(hipEventRecord, qdq::hip::Event, qdq::hip::Stream)                         \
  X(hipEventElapsedTime, float *, qdq::hip::Event, qdq::hip::Event)            \
  X(hipGraphCreate, qdq::hip::Graph *, unsigned)                               \
  X(hipGraphDestroy, qdq::hip::Graph)                                          \
  X(hipGraphAddKernelNode, qdq::hip::GraphNode *, qdq::hip::Graph,             \
    const qdq::hip::GraphNode *, size_t, const qdq::hip::KernelNodeParams *)   \
  X(hipGraphAddMemcpyNode1D, qdq::hip::GraphNode *, qdq::hip::Graph,           \
    const qdq::hip::GraphNode *, size_t, void *, void *, size_t,               \
    qdq::hip::CopyKind)                                                        \
  X(hipGraphInstantiate, qdq::hip::GraphExec *, qdq::hip::Graph,               \
    qdq::hip::GraphNode *, char *, size_t)                                     \
  X(hipGraphExecDestroy, qdq::hip::GraphExec)                                  \
  X(hipGraphLaunch, qdq::hip::GraphExec, qdq::hip::Stream)
// clang-format on

} // namespace qdq::hip

#endif // QDQ_RUNTIME_DEVICES_HIP_API_H
