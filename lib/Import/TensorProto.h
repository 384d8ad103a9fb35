//===- TensorProto.h - Decodes ONNX's tensors -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_TENSORPROTO_H
#define QDQ_LIB_IMPORT_TENSORPROTO_H

#include "QDQ/Import/Onnx.h"

#include "onnx/onnx_pb.h"

#include <memory>

namespace qdq::importer {

/// A tensor's bytes, laid out as in a `Tensor` and aligned to an element.
struct TensorData {
  TensorSpec spec;
  llvm::ArrayRef<uint8_t> bytes;
  /// Keeps `bytes` alive. Null if they are the message's own.
  std::shared_ptr<const void> owner;
};

llvm::Expected<ElementType> decodeElementType(int64_t code);

/// Copies only what is not yet in the right layout. External data is looked for
/// beside `modelPath`, or if that is empty, in `externalData`.
llvm::Expected<TensorData>
decodeTensor(const onnx::TensorProto &proto, llvm::StringRef modelPath,
             const OnnxExternalData &externalData = {});

onnx::TensorProto encodeTensor(const Tensor &tensor, llvm::StringRef name);

} // namespace qdq::importer

#endif // QDQ_LIB_IMPORT_TENSORPROTO_H
