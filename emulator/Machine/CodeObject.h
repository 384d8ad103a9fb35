//===- CodeObject.h - A loaded hsaco and its kernels ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_MACHINE_CODEOBJECT_H
#define QDQ_EMULATOR_MACHINE_CODEOBJECT_H

#include "emulator/Decode/DecodedText.h"
#include "emulator/State/Memory.h"

#include "llvm/ADT/StringMap.h"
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

class CodeObject {
public:
  /// Maps the segments of `hsaco` into `memory`, as a loader does.
  static llvm::Expected<std::unique_ptr<CodeObject>>
  load(llvm::ArrayRef<uint8_t> hsaco, const Processor &processor,
       GlobalMemory &memory);

  llvm::StringMap<Kernel> kernels;

private:
  friend class Loader;

  std::vector<uint8_t> image;
  /// The same bytes decode differently for each wave size.
  std::map<unsigned, DecodedText> programs;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_MACHINE_CODEOBJECT_H
