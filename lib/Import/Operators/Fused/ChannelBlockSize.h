//===- ChannelBlockSize.h - Finds how channels were blocked ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_OPERATORS_FUSED_CHANNELBLOCKSIZE_H
#define QDQ_IMPORT_OPERATORS_FUSED_CHANNELBLOCKSIZE_H

#include "llvm/ADT/StringRef.h"

namespace onnx {
class GraphProto;
} // namespace onnx

namespace qdq::importer {

/// ONNX Runtime takes no notice of an attribute that starts like this one.
constexpr llvm::StringLiteral kChannelBlockSize = "__block_size";

/// ONNX Runtime blocks channels by 16 on a processor with AVX-512 and else by
/// 8, and does not record which. If anything in `graph` shows it, this gives
/// each node of `com.microsoft.nchwc` the attribute above.
void noteChannelBlockSize(onnx::GraphProto &graph);

} // namespace qdq::importer

#endif // QDQ_IMPORT_OPERATORS_FUSED_CHANNELBLOCKSIZE_H
