//===- HipDeclarations.cpp - Ours against HIP's own -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// This only has to compile.

#include "runtime/Devices/Hip/Api.h"

#include <hip/hip_runtime_api.h>
#include <type_traits>

using namespace qdq::hip;

/// Our name for one of HIP's types. Newer releases add a `const` to what some
/// parameters point to.
template <typename T>
struct Translation {
  using Type = T;
};
#define TRANSLATE(Theirs, Ours)                                                \
  template <>                                                                  \
  struct Translation<Theirs> {                                                 \
    using Type = Ours;                                                         \
  };
TRANSLATE(const void *, void *)
TRANSLATE(const hipKernelNodeParams *, const KernelNodeParams *)
TRANSLATE(hipMemcpyKind, CopyKind)

template <typename... Ours, typename... Theirs>
constexpr bool matches(Status (*)(Ours...), hipError_t (*)(Theirs...)) {
  return std::is_same_v<void(typename Translation<Ours>::Type...),
                        void(typename Translation<Theirs>::Type...)>;
}

// hipMalloc is also a template.
#define CHECK(name, ...)                                                       \
  static_assert(matches(static_cast<Status (*)(__VA_ARGS__)>(nullptr), &name));
#define hipMalloc (*static_cast<hipError_t (*)(void **, size_t)>(&::hipMalloc))
QDQ_FOR_EACH_HIP_FUNCTION(CHECK)

static_assert(
    std::is_same_v<decltype(hipGetErrorString), const char *(hipError_t)>);
static_assert(sizeof(Status) == sizeof(hipError_t));
static_assert(int(Status::Success) == hipSuccess);
static_assert(int(Status::NoDevice) == hipErrorNoDevice);
static_assert(sizeof(CopyKind) == sizeof(hipMemcpyKind));
static_assert(int(CopyKind::HostToDevice) == hipMemcpyHostToDevice);
static_assert(int(CopyKind::DeviceToDevice) == hipMemcpyDeviceToDevice);

#define CHECK_MEMBER(ours, theirs)                                             \
  static_assert(offsetof(KernelNodeParams, ours) ==                            \
                offsetof(hipKernelNodeParams, theirs));
CHECK_MEMBER(block, blockDim)
CHECK_MEMBER(extra, extra)
CHECK_MEMBER(function, func)
CHECK_MEMBER(grid, gridDim)
CHECK_MEMBER(parameters, kernelParams)
CHECK_MEMBER(ldsBytes, sharedMemBytes)
static_assert(sizeof(KernelNodeParams) == sizeof(hipKernelNodeParams));

// A cast to a pointer is no constant expression, but the compiler can fold it.
#define FOLD(condition) (__builtin_constant_p(condition) ? (condition) : false)
static_assert(FOLD(uintptr_t(HIP_LAUNCH_PARAM_BUFFER_POINTER) ==
                   BufferPointer));
static_assert(FOLD(uintptr_t(HIP_LAUNCH_PARAM_BUFFER_SIZE) == BufferSize));
static_assert(FOLD(uintptr_t(HIP_LAUNCH_PARAM_END) == End));

constexpr PropertiesLayout kLayout =
    HIP_VERSION_MAJOR >= 6 ? kRocm6Properties : kRocm5Properties;
#define QUOTE(name) #name
#define EXPAND_AND_QUOTE(name) QUOTE(name)
static_assert(__builtin_strcmp(EXPAND_AND_QUOTE(hipGetDeviceProperties),
                               kLayout.function) == 0);
static_assert(std::is_same_v<decltype(hipGetDeviceProperties),
                             hipError_t(hipDeviceProp_t *, int)>);
static_assert(offsetof(hipDeviceProp_t, name) == 0);
static_assert(offsetof(hipDeviceProp_t, gcnArchName) == kLayout.targetOffset);
static_assert(offsetof(hipDeviceProp_t, integrated) ==
              kLayout.integratedOffset);
static_assert(sizeof(hipDeviceProp_t::name) == kPropertyTextSize);
static_assert(sizeof(hipDeviceProp_t::gcnArchName) == kPropertyTextSize);
static_assert(sizeof(hipDeviceProp_t) <= kPropertiesSize);
