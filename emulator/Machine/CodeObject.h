//===- CodeObject.h - A loaded hsaco and its kernels ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_MACHINE_CODEOBJECT_H
#define QDQ_EMULATOR_MACHINE_CODEOBJECT_H

#include "emulator/Decode/Kernel.h"
#include "emulator/State/Memory.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace qdq::emulator {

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
