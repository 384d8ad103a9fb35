//===- Onnx.h - Reads ONNX models and tensors -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_ONNX_H
#define QDQ_IMPORT_ONNX_H

#include "QDQ/Support/Tensor.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBufferRef.h"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace qdq {

/// A dimension as a model declares it: a number, a symbol, or neither.
struct OnnxDimension {
  std::optional<int64_t> size;
  std::string symbol;
};

/// A graph input that has no initializer, so that the caller must supply it.
struct OnnxInput {
  std::string name;
  ElementType elementType;
  /// Absent if the model does not even state the rank.
  std::optional<std::vector<OnnxDimension>> shape;
};

/// A node of the graph. The ops that it becomes have `name` as their location.
struct OnnxNode {
  std::string name;
  std::string operatorName;
};

/// What the caller knows about the inputs. Other sizes stay symbolic.
struct ImportOptions {
  /// The sizes of symbolic dimensions.
  llvm::StringMap<int64_t> dimensions;

  /// The least and the greatest size of symbolic dimensions.
  llvm::StringMap<std::pair<int64_t, int64_t>> bounds;

  /// Whole shapes, by input name.
  llvm::StringMap<llvm::SmallVector<int64_t>> inputShapes;

  /// The data that the model is about to run on, by input name. It gives that
  /// input's shape. Where an operator needs a value at compile time (a shape,
  /// axes, pads) that comes from the input, the module is specialized to it.
  /// The input stays an argument either way.
  llvm::StringMap<const Tensor *> inputData;

  /// Adds a dimension written as `name=size` or `name=least:greatest`.
  llvm::Error addDimension(llvm::StringRef assignment);
};

/// External data that is in memory already, by its `location`. It is borrowed,
/// and must outlive the modules that are imported with it.
using OnnxExternalData = llvm::StringMap<llvm::ArrayRef<uint8_t>>;

/// Changes to a model, which are made before anything in it is refused.
struct ModelEdits {
  /// Is shown the inputs, and gives by name the values of those that are to be
  /// constants, of the declared types.
  std::function<llvm::Expected<llvm::StringMap<Tensor>>(
      llvm::ArrayRef<OnnxInput>)>
      chooseConstants;
  /// The tensors that take the place of the outputs, each a name or several
  /// with commas. The nodes and inputs that they do not need are dropped.
  std::vector<std::string> outputs;
  /// What the import will be given, so that a refusal does not ask for it.
  ImportOptions options;
};

/// A parsed ONNX file. Copies share the data.
class OnnxModel {
public:
  /// Reads a model, whose external data must lie within its folder.
  static llvm::Expected<OnnxModel> open(llvm::StringRef path,
                                        const ModelEdits &edits = {});

  /// Reads a model whose external data, if it has any, is given too.
  static llvm::Expected<OnnxModel> parse(llvm::MemoryBufferRef buffer,
                                         OnnxExternalData externalData = {},
                                         const ModelEdits &edits = {});

  /// The inputs, in the order of the imported function's arguments.
  llvm::ArrayRef<OnnxInput> getInputs() const;

  /// The nodes in the file's order, each followed by those of its branches.
  std::vector<OnnxNode> getNodes() const;

  /// The `location`s that the model's tensors name, sorted.
  std::vector<std::string> getExternalLocations() const;

  /// The paths of the model's file and of its external data. None if it was
  /// parsed from memory.
  std::vector<std::string> getFiles() const;

  /// Builds a verified module with one function, and loads the dialects that it
  /// needs. The module shares the weights, and may outlive this object.
  llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>
  import(mlir::MLIRContext &context, const ImportOptions &options = {}) const;

  struct File;

private:
  explicit OnnxModel(std::shared_ptr<const File> file)
      : file(std::move(file)) {}

  std::shared_ptr<const File> file;
};

/// Decodes a `.pb` file: a serialized TensorProto.
llvm::Expected<Tensor> readOnnxTensor(llvm::MemoryBufferRef buffer);

/// Encodes a `.pb` file. Fails if the tensor is past protobuf's 2 GiB.
llvm::Error writeOnnxTensor(const Tensor &tensor, llvm::StringRef name,
                            llvm::raw_ostream &os);

/// Prints the supported operators, as a Markdown page.
void printSupportedOnnxOperators(llvm::raw_ostream &os);

} // namespace qdq

#endif // QDQ_IMPORT_ONNX_H
