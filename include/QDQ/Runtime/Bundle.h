//===- Bundle.h - A compiled model ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_BUNDLE_H
#define QDQ_RUNTIME_BUNDLE_H

#include "QDQ/Support/Tensor.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <array>
#include <memory>
#include <variant>

namespace llvm {
class MemoryBuffer;
} // namespace llvm

namespace qdq {

/// Read-only bytes, held in memory or mapped from a file. Copies share them.
class Blob {
public:
  Blob() = default;
  Blob(std::vector<uint8_t> bytes);
  Blob(std::unique_ptr<llvm::MemoryBuffer> buffer);

  llvm::ArrayRef<uint8_t> getBytes() const { return bytes; }
  uint64_t size() const { return bytes.size(); }

private:
  std::shared_ptr<const void> owner;
  llvm::ArrayRef<uint8_t> bytes;
};

/// An input or an output of a model.
struct Port {
  std::string name;
  TensorSpec spec;
};

/// A range of device memory that a kernel is given a pointer to.
struct Buffer {
  enum class Kind { Input, Output, Weight, Scratch };

  Kind kind = Kind::Scratch;
  /// For an input or an output, which port.
  unsigned index = 0;
  /// Where it starts in the weights, in the scratch arena, or in its port.
  uint64_t offset = 0;
  /// In bytes. A port's buffer may reach past its tensor, up to the next
  /// multiple of `kBufferAlignment`.
  uint64_t size = 0;
};

/// Ports, the weights and the scratch arena start at a multiple of this.
constexpr uint64_t kBufferAlignment = 256;

/// A kernel argument that points to `Bundle::buffers[index]`.
struct BufferArgument {
  unsigned index;
};

/// A kernel argument passed by value. Its type is at least a byte wide.
struct ScalarArgument {
  ElementType type;
  uint64_t bits;
};

using Argument = std::variant<BufferArgument, ScalarArgument>;

struct Launch {
  /// The kernel's symbol, without `.kd`.
  std::string kernel;
  /// Workgroups along x, y and z. On a CPU, x counts work items.
  std::array<uint32_t, 3> grid = {1, 1, 1};
  /// Threads of a workgroup along x, y and z.
  std::array<uint32_t, 3> block = {1, 1, 1};
  /// Dynamic LDS, on top of what the kernel's descriptor asks for. On a CPU,
  /// the workspace of each thread.
  uint32_t ldsBytes = 0;
  std::vector<Argument> arguments;
  /// The multiply-adds that the problem needs, before padding to whole tiles,
  /// or zero if unknown. Only profiles use it.
  uint64_t usefulMultiplyAdds = 0;

  /// Lays the arguments out as the kernel reads them, each naturally aligned.
  /// `getAddress` maps a buffer's index to its device address.
  std::vector<uint8_t>
  packArguments(llvm::function_ref<uint64_t(unsigned)> getAddress) const;
};

/// Kernels, their weights, and the launches that compute a model, in order.
/// docs/Bundle.md describes the form on disk.
struct Bundle {
  /// The format that `write` produces, and the newest that `read` accepts.
  static constexpr unsigned kFormatVersion = 1;

  /// A target id such as `gfx942`, `gfx942:sramecc+:xnack-` or `cpu:avx2`.
  std::string target;
  /// The architecture and the features that a CPU needs to run the kernels.
  std::vector<std::string> cpuFeatures;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Buffer> buffers;
  std::vector<Launch> launches;
  /// The hsaco, or a CPU's shared library.
  Blob code;
  Blob weights;

  /// The bytes that the scratch buffers span.
  uint64_t getScratchSize() const;

  /// Checks that every index, range and launch size is in bounds.
  llvm::Error verify() const;

  /// Reads and verifies a bundle. The weights are mapped, not copied.
  static llvm::Expected<Bundle> read(llvm::StringRef folder);

  /// Creates `folder`, or replaces the bundle there in one step: a failure or
  /// an interruption leaves the old one whole.
  llvm::Error write(llvm::StringRef folder) const;
};

} // namespace qdq

#endif // QDQ_RUNTIME_BUNDLE_H
