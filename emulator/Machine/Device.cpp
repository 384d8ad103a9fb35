//===- Device.cpp - Runs a bundle on an emulated GPU ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Emulator/Emulator.h"

#include "QDQ/Runtime/Session.h"
#include "emulator/Machine/Driver.h"

using namespace llvm;

namespace qdq::emulator {

Expected<std::shared_ptr<Device>> createDevice(StringRef target,
                                               Options options) {
  auto driver = createDriver(target, std::move(options));
  if (!driver)
    return driver.takeError();
  return runtime::createEmulatorDevice(target, std::move(*driver));
}

Expected<std::unique_ptr<LoadedModel>> load(const Bundle &bundle,
                                            Options options) {
  Expected<std::shared_ptr<Device>> device =
      createDevice(bundle.target, std::move(options));
  if (!device)
    return device.takeError();
  return Session::create(*device, bundle);
}

} // namespace qdq::emulator
