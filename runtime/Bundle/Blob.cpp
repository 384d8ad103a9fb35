//===- Blob.cpp - The bytes of a bundle's code or weights -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Bundle.h"

#include "Support/Error.h"
#include "runtime/Bundle/Pages.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace qdq;
using namespace llvm;

Blob::Blob(std::vector<uint8_t> bytes) {
  auto held = std::make_shared<std::vector<uint8_t>>(std::move(bytes));
  this->bytes = *held;
  owner = std::move(held);
}

Blob::Blob(std::unique_ptr<MemoryBuffer> buffer)
    : bytes(arrayRefFromStringRef(buffer->getBuffer())) {
  owner = std::move(buffer);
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
