//===- ModelFile.cpp - A model in any format ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/ModelFile.h"

#include "Compiler/EditFunction.h"
#include "Compiler/Legalize.h"
#include "Import/InputShapes.h"
#include "QDQ/Dialect/QDQ/Sizes.h"
#include "QDQ/Dialect/QDQ/Specialize.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Pipelines/GivenPlan.h"
#include "Support/Error.h"
#include "Support/Files.h"
#include "Support/ModelPaths.h"
#include "Support/Text.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace qdq;
using llvm::Error;
using llvm::Expected;
using llvm::MemoryBuffer;

static LogicalResult report(MLIRContext &context, Error error) {
  if (!error)
    return success();
  return emitError(UnknownLoc::get(&context), toString(std::move(error)));
}

static std::string describeShape(ArrayRef<OnnxDimension> shape) {
  return llvm::join(llvm::map_range(shape,
                                    [](const OnnxDimension &dimension) {
                                      if (dimension.size)
                                        return llvm::itostr(*dimension.size);
                                      return dimension.symbol;
                                    }),
                    ", ");
}

Error qdq::checkInputShape(const DeclaredInput &input,
                           ArrayRef<int64_t> shape) {
  auto admits = [](const OnnxDimension &dimension, int64_t size) {
    return dimension.size.value_or(size) == size;
  };
  if (!input.shape || llvm::all_of_zip(*input.shape, shape, admits))
    return Error::success();
  return makeError("expected input '{0}' to have shape [{1}], but got [{2}]",
                   input.name, describeShape(*input.shape),
                   llvm::iterator_range(shape));
}

/// Text as MLIR's lexer needs it: UTF-8 that ends in a null.
static Expected<std::unique_ptr<MemoryBuffer>>
prepareText(const MemoryBuffer &buffer) {
  Expected<std::string> text = decodeSource(buffer.getBuffer());
  if (!text)
    return text.takeError();
  if (StringRef(*text).contains('\0'))
    return makeError("expected an ONNX model, MLIR text or MLIR bytecode");
  return MemoryBuffer::getMemBufferCopy(*text, buffer.getBufferIdentifier());
}

/// The importer gives a graph this one function.
static Error checkOnnxEntry(StringRef entry) {
  if (llvm::is_contained({"", "main", "@main"}, entry))
    return Error::success();
  return makeError("an ONNX model has one graph, so it has no entry '{0}'",
                   entry);
}

bool ModelFile::isPlan() const { return module && qdq::isPlan(*module); }

LogicalResult ModelFile::parseMLIR(std::unique_ptr<MemoryBuffer> buffer,
                                   StringRef entryName,
                                   const ModelEdits &edits) {
  std::string name = buffer->getBufferIdentifier().str();
  if (!isBytecode(*buffer) &&
      failed(report(*context,
                    addContext(name, prepareText(*buffer).moveInto(buffer)))))
    return failure();
  // Shared, so that bytecode's weights can stay where they are mapped.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(buffer), SMLoc());
  module = parseSourceFile<ModuleOp>(sources, context);
  if (!module || failed(selectEntryFunction(*module, entryName)))
    return failure();
  if (isPlan() && (edits.chooseConstants || !edits.outputs.empty()))
    return report(*context, makeError("--outputs and --constant need a model's "
                                      "graph, but got a plan"));
  if (isPlan())
    return success();
  if (failed(legalize(*module)))
    return failure();
  FailureOr<func::FuncOp> entry = getEntryFunction(*module);
  if (failed(entry))
    return failure();

  for (auto [index, type] : llvm::enumerate(entry->getArgumentTypes())) {
    DeclaredInput &input = inputs.emplace_back();
    input.name = getInputName(*entry, index);
    auto tensor = dyn_cast<RankedTensorType>(type);
    std::optional<ElementType> elementType =
        tensor ? getElementType(tensor.getElementType(),
                                getSignedness(entry->getArgAttrDict(index)))
               : std::nullopt;
    if (!elementType)
      return emitError(entry->getLoc(), "expected input '")
             << input.name << "' to be a ranked tensor of a supported element "
             << "type, but got " << type;
    input.elementType = *elementType;
    input.shape.emplace(tensor.getRank());
    for (auto [axis, dimension] : llvm::enumerate(*input.shape)) {
      if (tensor.isDynamicDim(axis))
        dimension.symbol = getDimensionName(*entry, index, axis);
      else
        dimension.size = tensor.getDimSize(axis);
    }
  }
  return report(*context, editFunction(edits, *entry, inputs));
}

FailureOr<ModelFile> ModelFile::open(StringRef path, MLIRContext &context,
                                     StringRef entry, const ModelEdits &edits) {
  std::unique_ptr<MemoryBuffer> buffer;
  if (failed(report(context, readFileOrStdin(path).moveInto(buffer))))
    return failure();

  ModelFile file(context);
  file.path = path;
  if (!isOnnxModel(path, buffer->getBuffer())) {
    if (failed(file.parseMLIR(std::move(buffer), entry, edits)))
      return failure();
    return file;
  }
  if (failed(report(context, checkOnnxEntry(entry))))
    return failure();
  // A pipe can be read only once, and has no folder for external data.
  bool isPipe = path == "-" || !llvm::sys::fs::is_regular_file(path);
  Expected<OnnxModel> onnx = isPipe ? OnnxModel::parse(*buffer, {}, edits)
                                    : OnnxModel::open(path, edits);
  if (failed(report(context, std::move(onnx).moveInto(file.onnx))))
    return failure();
  file.inputs = file.onnx->getInputs();
  return file;
}

FailureOr<ModelFile> ModelFile::parse(llvm::MemoryBufferRef buffer,
                                      MLIRContext &context,
                                      OnnxExternalData externalData,
                                      StringRef entry,
                                      const ModelEdits &edits) {
  ModelFile file(context);
  file.path = buffer.getBufferIdentifier();
  if (!isOnnxModel(file.path, buffer.getBuffer())) {
    // Bytecode must be as well aligned as its weights, as a mapped file is.
    auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
        buffer.getBufferSize(), file.path, llvm::Align(4096));
    if (!copy)
      return report(context, makeError("out of memory"));
    llvm::copy(buffer.getBuffer(), copy->getBufferStart());
    if (failed(file.parseMLIR(std::move(copy), entry, edits)))
      return failure();
    return file;
  }
  if (failed(report(context, checkOnnxEntry(entry))))
    return failure();
  Error error = OnnxModel::parse(buffer, std::move(externalData), edits)
                    .moveInto(file.onnx);
  if (failed(report(context, addContext(file.path, std::move(error)))))
    return failure();
  file.inputs = file.onnx->getInputs();
  return file;
}

std::vector<std::string> ModelFile::getFiles() const {
  std::vector<std::string> files;
  if (onnx)
    files = onnx->getFiles();
  return files.empty() ? std::vector{path} : files;
}

/// Asserts the bounds of the dimensions that stay symbolic.
static void assertBounds(func::FuncOp function, ArrayRef<DeclaredInput> inputs,
                         const ImportOptions &options) {
  function.getContext()
      ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect,
                    tensor::TensorDialect>();
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  for (auto [argument, input] :
       llvm::zip_equal(function.getArguments(), inputs)) {
    for (auto [axis, dimension] : llvm::enumerate(*input.shape)) {
      if (dimension.size || !options.bounds.contains(dimension.symbol))
        continue;
      Value size = tensor::DimOp::create(builder, argument, axis);
      auto [low, high] = options.bounds.at(dimension.symbol);
      for (auto [bound, isUpper] : {std::pair(low, false), {high, true}}) {
        Value limit = arith::ConstantIndexOp::create(
            builder, std::min(bound, Extent::kMaxSymbol));
        Value holds = arith::CmpIOp::create(builder,
                                            isUpper ? arith::CmpIPredicate::sle
                                                    : arith::CmpIPredicate::sge,
                                            size, limit);
        cf::AssertOp::create(builder, holds,
                             importer::describeBound(
                                 input.name, dimension.symbol, bound, isUpper));
      }
    }
  }
}

FailureOr<OwningOpRef<ModuleOp>>
ModelFile::load(const ImportOptions &options) && {
  Location nowhere = UnknownLoc::get(context);
  if (isPlan()) {
    if (!options.dimensions.empty() || !options.bounds.empty() ||
        !options.inputShapes.empty())
      return emitError(nowhere, "a plan's shapes are settled; give --dim and "
                                "--shape to qdq-translate");
    return std::move(module);
  }
  auto names = llvm::map_range(inputs, std::mem_fn(&DeclaredInput::name));
  for (StringRef name : options.inputShapes.keys())
    if (!llvm::is_contained(names, name))
      return emitError(nowhere, "the model has no input '")
             << name << "'; it has "
             << (inputs.empty() ? "none"
                                : "'" + llvm::join(names, "', '") + "'");

  if (onnx) {
    if (failed(
            report(*context, onnx->import(*context, options).moveInto(module))))
      return failure();
    return std::move(module);
  }

  std::vector<DeclaredInput> resolved;
  if (failed(
          report(*context,
                 importer::resolveInputs(inputs, options).moveInto(resolved))))
    return failure();
  SmallVector<SmallVector<int64_t>> shapes;
  for (const DeclaredInput &input : resolved)
    shapes.push_back(
        llvm::map_to_vector(*input.shape, [](const OnnxDimension &dimension) {
          return dimension.size.value_or(ShapedType::kDynamic);
        }));
  func::FuncOp entry = *getEntryFunction(*module);
  if (failed(specializeShapes(entry, shapes)))
    return failure();
  assertBounds(entry, resolved, options);
  return std::move(module);
}
