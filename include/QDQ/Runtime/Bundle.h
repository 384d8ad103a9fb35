//===- Bundle.h - A compiled model ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_BUNDLE_H
#define QDQ_RUNTIME_BUNDLE_H

#include "QDQ/Runtime/Plan.h"

#include <memory>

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

  /// `size` zeros, aligned so that the CPU can use them as weights with no
  /// copy. The caller fills them in through `contents`.
  static llvm::Expected<Blob>
  allocate(uint64_t size, llvm::MutableArrayRef<uint8_t> &contents);

  /// Maps a file, or reads it if it is small.
  static llvm::Expected<Blob> map(const std::string &path);
  /// Fails if the file that is mapped has been written over since. Renaming or
  /// deleting it does no harm.
  llvm::Error checkUnchanged() const;
  /// Gives back the memory of bytes that are mapped from a file, in this
  /// process and in the system's cache. They are read again if they are ever
  /// used.
  void evict() const;

  llvm::ArrayRef<uint8_t> getBytes() const { return bytes; }
  uint64_t size() const { return bytes.size(); }
  /// A range within these bytes, which shares them too.
  Blob slice(uint64_t offset, uint64_t size) const;

private:
  struct MappedFile;

  std::shared_ptr<const void> owner;
  std::shared_ptr<const MappedFile> file;
  llvm::ArrayRef<uint8_t> bytes;
};

/// What a bundle for several targets holds for one of them.
struct BundlePart {
  std::string target;
  std::vector<std::string> cpuFeatures;
  /// The text of a plan.json. It is parsed only if the part is selected.
  std::string plan;
  uint64_t codeOffset = 0, weightsOffset = 0;
};

/// Kernels, their weights, and the plan by which they compute a model.
/// docs/Bundle.md describes the form on disk.
struct Bundle : BundlePlan {
  /// The format that `write` produces, and the newest that `read` accepts.
  static constexpr unsigned kFormatVersion = 2;

  /// The hsaco, or a CPU's shared library.
  Blob code;
  Blob weights;
  /// Empty unless the bundle is for several targets. Then `target` lists them
  /// with commas, the blobs hold all their bytes, and the plan has nothing
  /// else.
  std::vector<BundlePart> parts;

  /// One bundle for the targets of all `bundles`, which must be valid. Those
  /// with equal weights share them.
  static llvm::Expected<Bundle> join(llvm::ArrayRef<Bundle> bundles);
  /// The part for a target id, or for `cpu` the best that this CPU runs. A
  /// bundle for one target gives itself, which a device may then refuse.
  llvm::Expected<Bundle> select(llvm::StringRef wanted) const;

  /// Checks every index, and every range and launch size that is fixed. A
  /// session checks the others as they become known.
  llvm::Error verify() const;

  /// Reads and verifies a bundle. The weights are mapped, not copied.
  static llvm::Expected<Bundle> read(llvm::StringRef folder);

  /// Creates `folder`, or replaces the bundle there in one step: a failure or
  /// an interruption leaves the old one whole.
  llvm::Error write(llvm::StringRef folder) const;
};

} // namespace qdq

#endif // QDQ_RUNTIME_BUNDLE_H
