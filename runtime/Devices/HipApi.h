//===- HipApi.h - The part of HIP that QDQ calls --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// HIP is loaded at run time, so that one build serves machines with and without
// ROCm. test/Runtime/hip-declarations.test holds this file to HIP's headers.

#ifndef QDQ_RUNTIME_DEVICES_HIPAPI_H
#define QDQ_RUNTIME_DEVICES_HIPAPI_H

#include <cstddef>
#include <cstdint>

// HIP's handles point to these.
struct ihipEvent_t;
struct ihipModule_t;
struct ihipModuleSymbol_t;
struct ihipStream_t;

namespace qdq::hip {

using Event = ihipEvent_t *;
using Function = ihipModuleSymbol_t *;
using Module = ihipModule_t *;
using Stream = ihipStream_t *;

enum class Status : int { Success = 0, NoDevice = 100 };

/// The markers in the `extra` argument of hipModuleLaunchKernel.
enum LaunchMarker : uintptr_t { BufferPointer = 1, BufferSize = 2, End = 3 };

/// The struct of device properties, which starts with the product's name.
/// ROCm 6 rearranged it, and gave the new one a function of its own.
struct PropertiesLayout {
  const char *function;
  size_t targetOffset;
};
constexpr PropertiesLayout kRocm6Properties = {"hipGetDevicePropertiesR0600",
                                               1160};
constexpr PropertiesLayout kRocm5Properties = {"hipGetDeviceProperties", 396};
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
  X(hipMemset, void *, int, size_t)                                            \
  X(hipMemcpyHtoD, void *, void *, size_t)                                     \
  X(hipMemcpyDtoH, void *, void *, size_t)                                     \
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
  X(hipEventElapsedTime, float *, qdq::hip::Event, qdq::hip::Event)
// clang-format on

} // namespace qdq::hip

#endif // QDQ_RUNTIME_DEVICES_HIPAPI_H
