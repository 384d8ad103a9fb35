//===- OutputFolder.h - The files of --output-dir -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_QDQRUN_OUTPUTFOLDER_H
#define QDQ_TOOLS_QDQRUN_OUTPUTFOLDER_H

#include "QDQ/Support/Tensor.h"

namespace qdq::tool {

enum class OutputFormat { Npy, Pb };

struct NamedOutput {
  llvm::StringRef name;
  const Tensor *tensor;
};

/// Writes `output_N.npy` or `output_N.pb` for every output, or for none, and
/// returns their paths. Then removes the outputs of earlier runs. It replaces
/// or removes none of `inputFiles`.
llvm::Expected<std::vector<std::string>>
writeOutputFolder(llvm::StringRef folder, OutputFormat format,
                  llvm::ArrayRef<NamedOutput> outputs,
                  llvm::ArrayRef<std::string> inputFiles);

} // namespace qdq::tool

#endif // QDQ_TOOLS_QDQRUN_OUTPUTFOLDER_H
