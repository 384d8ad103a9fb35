//===- ModelPaths.h - What the paths of a model's files mean --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_MODELPATHS_H
#define QDQ_SUPPORT_MODELPATHS_H

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"

namespace qdq {

/// Without a telling name, goes by ONNX's first field: the IR version.
inline bool isOnnxModel(llvm::StringRef path, llvm::StringRef contents) {
  return path.ends_with_insensitive(".onnx") || contents.starts_with("\x08");
}

/// Finds the file that `location` names. With links followed, it must lie in
/// the folder that the model is named in, or in the one that the model really
/// is in: Hugging Face's cache links both files into a folder of blobs.
/// `modelPath` is absolute.
llvm::Expected<llvm::SmallString<128>>
locateExternalData(llvm::StringRef location, llvm::StringRef modelPath);

} // namespace qdq

#endif // QDQ_SUPPORT_MODELPATHS_H
