//===- Blob.cpp - The bytes of a bundle's code or weights -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Bundle.h"

#include "Support/Error.h"
#include "Support/Files.h"
#include "runtime/Bundle/Pages.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"

#include <fcntl.h>
#include <sys/mman.h>

using namespace qdq;
using namespace llvm;

Blob::Blob(std::vector<uint8_t> bytes) {
  auto held = std::make_shared<std::vector<uint8_t>>(std::move(bytes));
  this->bytes = *held;
  owner = std::move(held);
}

/// Stays open, since its path may come to name another file. A file that
/// somebody else has mapped has neither a path nor a descriptor.
struct Blob::MappedFile {
  ~MappedFile() {
    if (descriptor >= 0)
      (void)sys::fs::closeFile(descriptor);
  }

  std::string path;
  int descriptor = -1;
  /// Where the file's first byte is mapped.
  const uint8_t *start = nullptr;
  sys::fs::file_status whenMapped;
};

Blob::Blob(std::unique_ptr<MemoryBuffer> buffer)
    : bytes(arrayRefFromStringRef(buffer->getBuffer())) {
  if (buffer->getBufferKind() == MemoryBuffer::MemoryBuffer_MMap)
    file = std::make_shared<MappedFile>();
  owner = std::move(buffer);
}

Blob Blob::slice(uint64_t offset, uint64_t size) const {
  Blob part = *this;
  part.bytes = bytes.slice(offset, size);
  return part;
}

Expected<Blob> Blob::map(const std::string &path) {
  Expected<std::unique_ptr<MemoryBuffer>> buffer = readFile(path);
  if (!buffer)
    return buffer.takeError();
  if ((*buffer)->getBufferKind() != MemoryBuffer::MemoryBuffer_MMap)
    return Blob(std::move(*buffer));

  auto file = std::make_shared<MappedFile>();
  file->path = path;
  std::error_code code = sys::fs::openFileForRead(path, file->descriptor);
  if (code || (code = sys::fs::status(file->descriptor, file->whenMapped)))
    return makeError("cannot read '{0}': {1}", path, code.message());
  Blob blob(std::move(*buffer));
  file->start = blob.bytes.data();
  blob.file = std::move(file);
  return blob;
}

Error Blob::checkUnchanged() const {
  sys::fs::file_status now;
  if (!file || file->descriptor < 0 ||
      (!sys::fs::status(file->descriptor, now) &&
       now.getSize() == file->whenMapped.getSize() &&
       now.getLastModificationTime() ==
           file->whenMapped.getLastModificationTime()))
    return Error::success();
  return makeError(
      "'{0}' has been written over since it was loaded; load the bundle again",
      file->path);
}

void Blob::evict() const {
  if (!file || bytes.empty())
    return;
  // The pages at either end go too, which costs their other users a read.
  auto address = reinterpret_cast<uintptr_t>(bytes.data());
  uint64_t before = address % sys::Process::getPageSizeEstimate();
  auto *first = const_cast<uint8_t *>(bytes.data()) - before;
  uint64_t length = before + bytes.size();
  // This one call serves only for the user's own files, as the cache's are.
  if (file->descriptor < 0) {
    madvise(first, length, MADV_PAGEOUT);
    return;
  }
  madvise(first, length, MADV_DONTNEED);
  posix_fadvise(file->descriptor, first - file->start, off_t(length),
                POSIX_FADV_DONTNEED);
}

Expected<Blob> Blob::allocate(uint64_t size,
                              MutableArrayRef<uint8_t> &contents) {
  auto pages = std::make_shared<runtime::Pages>();
  if (Error error = pages->allocate(size))
    return addContext("cannot allocate " + Twine(size) + " bytes",
                      std::move(error));
  Blob blob;
  blob.bytes = contents = MutableArrayRef(pages->data(), size);
  blob.owner = std::move(pages);
  return blob;
}
