//===- Device.h - The device that the flags choose ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_QDQRUN_DEVICE_H
#define QDQ_TOOLS_QDQRUN_DEVICE_H

#include "QDQ/Emulator/Emulator.h"
#include "QDQ/Pipelines/Compile.h"
#include "QDQ/Pipelines/Reference.h"
#include "QDQ/Runtime/Profile.h"
#include "Tool.h"

namespace qdq::tool {

/// Loads models onto one device, showing its progress and keeping its profile.
class ChosenDevice {
public:
  /// Settles `Auto`, and the target if the GPU decides it.
  mlir::LogicalResult open(DeviceKind requested, std::optional<unsigned> gpu);

  /// The target of the device that `open` would choose for any of `targets`.
  llvm::Expected<std::string> findTarget(DeviceKind requested,
                                         std::optional<unsigned> gpu,
                                         llvm::StringRef targets);

  DeviceKind getKind() const {
    return device ? device->getKind() : DeviceKind::Reference;
  }
  std::string describe() const;

  mlir::FailureOr<Bundle> compile(mlir::ModuleOp module);
  /// Compiles `module`, unless this is the reference, and loads it.
  mlir::FailureOr<std::unique_ptr<LoadedModel>> load(mlir::ModuleOp module);
  mlir::FailureOr<std::unique_ptr<LoadedModel>> load(const Bundle &bundle);

  ReferenceOptions getReferenceOptions();

  /// Prints what each launch of `model` costs, and tells `account`. The
  /// emulator has counted its runs since `open`, if `isProfiling`. Other
  /// devices now repeat the run on `inputs`.
  mlir::LogicalResult printProfile(LoadedModel &model,
                                   llvm::ArrayRef<Tensor> inputs,
                                   ProfileFormat format, llvm::raw_ostream &os,
                                   Report &account) const;

  CompileOptions compileOptions;
  /// All but the target, which `compileOptions` has.
  JobOptions jobOptions;
  emulator::Options emulatorOptions;
  /// Of the CPU or the emulator.
  unsigned threads = 0;
  uint64_t seed = 0;
  bool isProfiling = false;

private:
  llvm::Expected<std::shared_ptr<Device>> openFor(DeviceKind requested,
                                                  std::optional<unsigned> gpu,
                                                  llvm::StringRef target);
  llvm::Expected<std::shared_ptr<Device>> openEmulator(llvm::StringRef target,
                                                       unsigned hostThreads);

  /// Null for the reference.
  std::shared_ptr<Device> device;
  std::vector<emulator::KernelProfile> counts;
};

} // namespace qdq::tool

#endif // QDQ_TOOLS_QDQRUN_DEVICE_H
