//===- NpyFuzzer.cpp - Fuzzes the readers of input tensors ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"
#include "QDQ/Runtime/Npy.h"
#include "runtime/Tensors/Inputs.h"

using namespace llvm;
using namespace qdq;

/// Whatever is read must convert, print, and survive being written.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef contents(reinterpret_cast<const char *>(data), size);
  auto wanted = ElementType(size % kNumElementTypes);
  std::optional<Tensor> tensor =
      expectedToOptional(isNpy(contents) ? readNpy(contents, wanted)
                                         : parseTensor(contents, wanted));
  if (!tensor)
    return 0;
  consumeError(convertTensor(*tensor, wanted).takeError());
  tensor->print(nulls(), /*maxElements=*/16);

  std::string written;
  raw_string_ostream os(written);
  writeNpy(*tensor, os);
  Tensor reread = cantFail(readNpy(written));
  bool wasWidened = reread.getElementType() != tensor->getElementType();
  if (wasWidened ? reread.getShape() != tensor->getShape() : reread != *tensor)
    report_fatal_error("a tensor changed on its way through a file");
  return 0;
}
