//===- Kernel.h - A kernel of a code object -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_DECODE_KERNEL_H
#define QDQ_EMULATOR_DECODE_KERNEL_H

#include "emulator/Decode/DecodedText.h"

#include "llvm/Support/AMDHSAKernelDescriptor.h"

namespace qdq::emulator {

/// An argument that the driver supplies, such as `hidden_block_count_x`.
struct HiddenArgument {
  std::string kind;
  uint32_t offset;
  uint32_t size;
};

/// What a kernel's descriptor and metadata say.
struct Kernel {
  std::string name;
  const DecodedText *program = nullptr;
  uint64_t entry = 0;
  llvm::amdhsa::kernel_descriptor_t descriptor;

  unsigned numLanes = 64;
  unsigned numVectorRegisters = 0;
  unsigned numAccumulators = 0;
  bool hasGlobalAtomics = false;

  // From the metadata, which a hand-written kernel may lack.
  std::optional<uint32_t> explicitArgumentBytes;
  std::vector<HiddenArgument> hiddenArguments;
  std::optional<std::array<uint32_t, 3>> requiredBlock;
  uint32_t maxBlockSize = 1024;
  unsigned usedScalarRegisters = 0;
  unsigned usedVectorRegisters = 0;
  unsigned spilledRegisters = 0;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_DECODE_KERNEL_H
