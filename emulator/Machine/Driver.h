//===- Driver.h - A machine behind the runtime's interface ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_MACHINE_DRIVER_H
#define QDQ_EMULATOR_MACHINE_DRIVER_H

#include "QDQ/Emulator/Emulator.h"
#include "runtime/Devices/EmulatorDriver.h"

namespace qdq::emulator {

llvm::Expected<std::unique_ptr<runtime::EmulatorDriver>>
createDriver(llvm::StringRef target, Options options);

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_MACHINE_DRIVER_H
