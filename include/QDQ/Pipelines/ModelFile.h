//===- ModelFile.h - A model in any format --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_MODELFILE_H
#define QDQ_PIPELINES_MODELFILE_H

#include "QDQ/Import/Onnx.h"

namespace qdq {

/// An input as a model declares it. Those of MLIR are described as ONNX's are.
using DeclaredInput = OnnxInput;

/// Checks a shape against the rank and the fixed sizes that `input` declares.
llvm::Error checkInputShape(const DeclaredInput &input,
                            llvm::ArrayRef<int64_t> shape);

/// An ONNX file, or MLIR as text or bytecode. Opening comes apart from loading
/// because the inputs that a model declares decide how its data is read, and
/// that data decides the shapes. Errors are reported as diagnostics.
class ModelFile {
public:
  /// `path` may be `-`, for standard input. `context` must have the dialects
  /// that `registerDialects` adds. `entry` is for `selectEntryFunction`.
  static mlir::FailureOr<ModelFile> open(llvm::StringRef path,
                                         mlir::MLIRContext &context,
                                         llvm::StringRef entry = "",
                                         const ModelEdits &edits = {});

  /// The same for a model in memory, which the buffer's name stands for.
  static mlir::FailureOr<ModelFile> parse(llvm::MemoryBufferRef buffer,
                                          mlir::MLIRContext &context,
                                          OnnxExternalData externalData = {},
                                          llvm::StringRef entry = "",
                                          const ModelEdits &edits = {});

  /// Whether it holds a plan that `qdq-opt` printed, and not a graph.
  bool isPlan() const;

  /// A plan has none; those of its bundle say more.
  llvm::ArrayRef<DeclaredInput> getInputs() const { return inputs; }

  /// None for MLIR, whose ops stand for themselves.
  std::vector<OnnxNode> getNodes() const {
    return onnx ? onnx->getNodes() : std::vector<OnnxNode>();
  }

  /// The paths of the model's file and of its external data.
  std::vector<std::string> getFiles() const;

  /// The verified module, with the sizes that `options` give. The others stay
  /// symbolic.
  mlir::FailureOr<mlir::OwningOpRef<mlir::ModuleOp>>
  load(const ImportOptions &options = {}) &&;

private:
  explicit ModelFile(mlir::MLIRContext &context) : context(&context) {}

  mlir::LogicalResult parseMLIR(std::unique_ptr<llvm::MemoryBuffer> buffer,
                                llvm::StringRef entryName,
                                const ModelEdits &edits);

  mlir::MLIRContext *context;
  std::string path;
  std::vector<DeclaredInput> inputs;
  /// One of these two is set.
  std::optional<OnnxModel> onnx;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace qdq

#endif // QDQ_PIPELINES_MODELFILE_H
