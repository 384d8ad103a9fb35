//===- Emulator.h - Runs AMDGPU code objects on the host ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_EMULATOR_H
#define QDQ_EMULATOR_EMULATOR_H

#include "QDQ/Emulator/Profile.h"
#include "QDQ/Runtime/Device.h"

#include <functional>

namespace qdq::emulator {

struct Progress {
  llvm::StringRef kernel;
  /// Which launch of a bundle is running, from zero.
  size_t launch = 0;
  size_t numLaunches = 1;
  uint64_t finishedWorkgroups = 0;
  uint64_t numWorkgroups = 0;
};

/// Callbacks run on the thread that asked for the launch.
struct Options {
  /// At most one for each core, which zero stands for.
  unsigned threads = 0;
  /// A wave that executes more instructions than this has run away.
  uint64_t instructionLimit = 100'000'000;
  /// If not zero, runs only this many workgroups of each launch, spread over
  /// its grid. That is for counting: what the others would write stays zero.
  uint64_t sampledWorkgroups = 0;
  /// Called as a launch starts and as its workgroups finish.
  std::function<void(const Progress &)> onProgress;
  /// Turns profiling on. Called after each launch.
  std::function<void(KernelProfile)> onProfile;
};

/// An emulated GPU for models, sessions and buffers. `target` is a target id
/// such as `gfx942`. Sessions on several threads take turns.
llvm::Expected<std::shared_ptr<Device>> createDevice(llvm::StringRef target,
                                                     Options options = {});

/// A device of the bundle's target, a model and a session in one step.
llvm::Expected<std::unique_ptr<LoadedModel>> load(const Bundle &bundle,
                                                  Options options = {});

using Address = DeviceAddress;

class CodeObject;
struct Kernel;

/// The shape and the arguments of a launch; see `Launch`.
struct Dispatch {
  std::array<uint32_t, 3> grid = {1, 1, 1};
  std::array<uint32_t, 3> block = {1, 1, 1};
  uint32_t ldsBytes = 0;
  /// The explicit arguments. The machine adds the hidden ones.
  llvm::ArrayRef<uint8_t> arguments;
  /// These two are passed on to the profile.
  uint64_t usefulMultiplyAdds = 0;
  llvm::ArrayRef<std::string> nodes = {};
  /// Whether all workgroups run, whatever `sampledWorkgroups` says.
  bool isWhole = false;
};

/// One emulated GPU, at the level of a driver. Use it from one thread at a
/// time. Buffers have names, for errors and profiles.
class Machine {
public:
  /// `target` is a target id such as `gfx942` or `gfx942:sramecc+:xnack-`.
  static llvm::Expected<std::unique_ptr<Machine>> create(llvm::StringRef target,
                                                         Options options = {});
  ~Machine();

  /// A new buffer. Reading a byte of it that nothing wrote is an error.
  llvm::Expected<Address> allocate(uint64_t size, llvm::StringRef name);
  /// A read-only buffer over `bytes`, which must outlive it.
  llvm::Expected<Address> map(llvm::ArrayRef<uint8_t> bytes,
                              llvm::StringRef name);
  /// A buffer with addresses and bounds of its own that shares the `size` bytes
  /// at `start`. One that `isReadOnly` is an input: all of it may be read.
  llvm::Expected<Address> createView(Address start, uint64_t size,
                                     llvm::StringRef name,
                                     bool isReadOnly = false);
  llvm::Error release(Address buffer);

  llvm::Error write(Address start, llvm::ArrayRef<uint8_t> bytes);
  llvm::Error read(Address start, llvm::MutableArrayRef<uint8_t> bytes) const;
  /// A byte that nothing wrote stays so in the copy.
  llvm::Error copy(Address to, Address from, uint64_t size);
  /// Makes bytes as if nothing had written them.
  llvm::Error discard(Address start, uint64_t size);

  /// Copies and decodes a linked code object, which then lives as long as the
  /// machine.
  llvm::Expected<const CodeObject *> load(llvm::ArrayRef<uint8_t> hsaco);
  static llvm::Expected<const Kernel *> getKernel(const CodeObject &code,
                                                  llvm::StringRef name);

  /// Runs `kernel` to its end. Of several faults, reports the one in the first
  /// workgroup. Fills in `profile`, if there is one.
  llvm::Error launch(const Kernel &kernel, const Dispatch &dispatch,
                     KernelProfile *profile = nullptr);

private:
  struct State;
  explicit Machine(std::unique_ptr<State> state);

  std::unique_ptr<State> state;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_EMULATOR_H
