//===- LaunchState.cpp - What the workgroups of a launch share ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/State/LaunchState.h"

using namespace llvm;
using namespace llvm::amdhsa;

namespace qdq::emulator {

/// The stack of a kernel whose need is not known at compile time.
constexpr unsigned kDynamicStackBytes = 16384;

static uint64_t getProduct(const std::array<uint32_t, 3> &sizes) {
  return SaturatingMultiply<uint64_t>(uint64_t(sizes[0]) * sizes[1], sizes[2]);
}

uint64_t LaunchState::getBlockSize() const {
  return getProduct(dispatch.block);
}

uint64_t LaunchState::getNumWorkgroups() const {
  return getProduct(dispatch.grid);
}

unsigned LaunchState::getWavesPerWorkgroup() const {
  return divideCeil(getBlockSize(), kernel.numLanes);
}

uint64_t LaunchState::getLDSBytes() const {
  return uint64_t(kernel.descriptor.group_segment_fixed_size) +
         dispatch.ldsBytes;
}

unsigned LaunchState::getScratchBytes() const {
  bool isDynamic = kernel.descriptor.kernel_code_properties &
                   KERNEL_CODE_PROPERTY_USES_DYNAMIC_STACK;
  return SaturatingAdd(kernel.descriptor.private_segment_fixed_size,
                       isDynamic ? kDynamicStackBytes : 0);
}

} // namespace qdq::emulator
