//===- Sources.h - Tensors that a flag names or spells out ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DRIVER_SOURCES_H
#define QDQ_DRIVER_SOURCES_H

#include "QDQ/Pipelines/ModelFile.h"
#include "runtime/Jobs/Compiled.h"

namespace qdq {

/// As in "'x', 'mask'".
std::string listInputs(llvm::ArrayRef<DeclaredInput> inputs);

/// Which input `NAME=SOURCE` names. Names and paths may both hold a `=`, so
/// this takes the longest name that fits.
std::optional<size_t> findNamedInput(llvm::ArrayRef<DeclaredInput> inputs,
                                     llvm::StringRef flag);

/// The shape that the model and the flags give `input`; open sizes are -1.
std::optional<llvm::SmallVector<int64_t>>
getKnownShape(const DeclaredInput &input, const ImportOptions &shapes);

/// Whether `source` is a file or a list. Other data takes the input's shape.
bool hasOwnShape(llvm::StringRef source);

/// Reads a source: a .npy or .pb file, values such as `1.5` or `[[1,2],[3,4]]`,
/// or `random[:LOW:HIGH]`.
class SourceReader {
public:
  using Listener = std::function<void(const Message &)>;

  SourceReader(const ImportOptions &shapes, Listener tell)
      : shapes(shapes), tell(std::move(tell)) {}

  /// A tensor of the type that `input` declares, and of a shape that it admits.
  llvm::Expected<Tensor> read(const DeclaredInput &input,
                              llvm::StringRef source, uint64_t seed = 0);

  const ImportOptions &shapes;
  /// The paths that have been read.
  std::vector<std::string> files;

private:
  llvm::Expected<Tensor> decodeNpy(const llvm::MemoryBuffer &file,
                                   ElementType type);
  llvm::Expected<Tensor> decodeTensor(const llvm::MemoryBuffer &file,
                                      ElementType type);
  llvm::Expected<Tensor> readTensor(const DeclaredInput &input,
                                    llvm::StringRef path);
  llvm::Expected<TensorSpec> chooseSpec(const DeclaredInput &input,
                                        llvm::ArrayRef<int64_t> knownShape);
  llvm::Expected<Tensor> repeatValue(const DeclaredInput &input,
                                     llvm::StringRef text);
  llvm::Expected<Tensor> parseValues(const DeclaredInput &input,
                                     llvm::StringRef text);
  llvm::Expected<Tensor> drawValues(const DeclaredInput &input,
                                    llvm::StringRef source, uint64_t seed);

  Listener tell;
};

/// From the values of `outputs` and of `constant`. The result borrows `reader`.
ModelEdits getEdits(llvm::ArrayRef<std::string> outputs,
                    llvm::ArrayRef<std::string> constants,
                    SourceReader &reader);

} // namespace qdq

#endif // QDQ_DRIVER_SOURCES_H
