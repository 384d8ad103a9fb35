//===- Module.cpp - The entry point of libQDQ-emulator.so -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Version.h"
#include "emulator/Machine/Driver.h"

using namespace llvm;
using namespace qdq;

runtime::EmulatorDriver *
runtime::qdqCreateEmulatorDriver(const char *version, const char *target,
                                 unsigned threads, uint64_t instructionLimit,
                                 std::string *message) {
  if (StringRef(version) != getVersion()) {
    *message = ("the emulator is of QDQ " + Twine(getVersion()) +
                ", but libQDQ.so is of " + version)
                   .str();
    return nullptr;
  }
  emulator::Options options;
  options.threads = threads;
  if (instructionLimit != 0)
    options.instructionLimit = instructionLimit;
  auto driver = emulator::createDriver(target, std::move(options));
  if (driver)
    return driver->release();
  *message = toString(driver.takeError());
  return nullptr;
}
