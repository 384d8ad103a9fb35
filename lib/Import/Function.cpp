//===- Function.cpp - Builds the function of a model ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Graph.h"
#include "Import/InputShapes.h"
#include "Import/Limits.h"
#include "Import/Model/Refusals.h"
#include "Import/Scope.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/QDQ/Sizes.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "Support/Text.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::importer;
using llvm::Error;
using llvm::Expected;

static NamedAttrList getPortAttributes(OpBuilder &builder, StringRef name,
                                       ElementType type) {
  NamedAttrList attributes;
  attributes.set(QDQDialect::nameAttrName, builder.getStringAttr(toUTF8(name)));
  if (!isFloat(type) && type != ElementType::Bool)
    attributes.set(QDQDialect::signednessAttrName,
                   builder.getStringAttr(stringifyEnum(getSignedness(type))));
  return attributes;
}

/// Exporters often leave stale shapes on outputs, so only the type is checked.
static Error checkOutputType(const onnx::ValueInfoProto &declared, Term term) {
  if (!term.isTensor())
    return makeError("expected a tensor, not a sequence or an absent value");
  int code = declared.type().tensor_type().elem_type();
  if (code == onnx::TensorProto::UNDEFINED)
    return Error::success();
  Expected<ElementType> type = decodeElementType(code);
  if (!type)
    return type.takeError();
  if (*type != term.getType())
    return makeError("declared as {0}, but computed as {1}", getName(*type),
                     getName(term.getType()));
  return Error::success();
}

/// Declares the symbols of the input that is `argument`, with their bounds.
static Expected<Shape> declareShape(Symbols &symbols, const OnnxInput &input,
                                    unsigned argument,
                                    const ImportOptions &options) {
  Shape shape;
  for (auto [axis, dimension] : llvm::enumerate(*input.shape)) {
    if (dimension.size) {
      shape.push_back(*dimension.size);
      continue;
    }
    const std::string &name = dimension.symbol;
    Extent size = symbols.declare(name, {argument, int64_t(axis), input.name});
    if (options.bounds.contains(name)) {
      auto [low, high] = options.bounds.at(name);
      auto require = [&](const Extent &lhs, const Extent &rhs, int64_t bound,
                         bool isUpper) {
        return symbols.require(Symbols::Relation::AtMost, lhs, rhs, [&] {
          return describeBound(input.name, name, bound, isUpper);
        });
      };
      if (!require(low, size, low, false) ||
          !require(size, std::min(high, Extent::kMaxSymbol), high, true))
        return makeError("expected dimension '{0}' to be at most {1}", name,
                         Extent::kMaxSymbol);
    }
    shape.push_back(size);
  }
  return shape;
}

/// Adds an argument to `body`, and gives its attributes.
static Expected<DictionaryAttr> addArgument(ImportState &state, Scope &scope,
                                            Block &body, StringRef name,
                                            const OnnxInput &input,
                                            ArrayRef<Extent> declared,
                                            const Tensor *data) {
  importer::Builder &builder = state.builder;
  Shape shape;
  SmallVector<StringRef> names;
  for (auto [axis, size, dimension] : llvm::enumerate(declared, *input.shape)) {
    shape.push_back(builder.symbols.simplify(size));
    bool isNamed = !shape.back().isNumber() &&
                   dimension.symbol != nameDimension(input.name, axis);
    names.push_back(isNamed ? StringRef(dimension.symbol) : "");
  }
  NamedAttrList attributes =
      getPortAttributes(builder, input.name, input.elementType);
  if (!llvm::all_of(names, std::mem_fn(&StringRef::empty)))
    attributes.set(kDimsAttrName, builder.getStrArrayAttr(names));

  Value argument =
      body.addArgument(builder.getTensorType(input.elementType, shape),
                       NameLoc::get(builder.getStringAttr(input.name)));
  state.values.addInput(argument, input.name, data);
  if (Error error = scope.define(
          name, builder.define(argument, input.elementType, shape)))
    return error;
  return attributes.getDictionary(builder.getContext());
}

static Error addResults(ImportState &state, func::FuncOp function,
                        Terms outputs) {
  importer::Builder &builder = state.builder;
  SmallVector<Value> results;
  SmallVector<DictionaryAttr> attributes;
  for (auto [proto, term] :
       llvm::zip_equal(state.file.proto.graph().output(), outputs)) {
    if (Error error = checkOutputType(proto, term))
      return addContext("output '" + proto.name() + "'", std::move(error));
    results.push_back(term.getValue());
    attributes.push_back(
        getPortAttributes(builder, proto.name(), term.getType())
            .getDictionary(builder.getContext()));
  }
  func::ReturnOp::create(builder, function.getLoc(), results);
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           ValueRange(results).getTypes()));
  function.setAllResultAttrs(attributes);
  return Error::success();
}

static Expected<OwningOpRef<ModuleOp>>
buildModule(const OnnxModel::File &file, ArrayRef<OnnxInput> inputs,
            ArrayRef<Shape> shapes, const ImportOptions &options,
            Symbols &symbols, NamedSizes &namedSizes, Location location,
            std::vector<Diagnostic> &warnings) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(location);
  auto function = func::FuncOp::create(
      location, "main", FunctionType::get(location.getContext(), {}, {}));
  module->push_back(function);
  ImportState state{
      file, importer::Builder(*function.addEntryBlock(), location, symbols),
      &namedSizes};

  // The dialect's verifiers have the last word on what a node may be.
  ScopedDiagnosticHandler handler(
      location.getContext(), [&](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
          return warnings.push_back(std::move(diagnostic));
        auto node = dyn_cast<NameLoc>(diagnostic.getLocation());
        state.builder.expect(false, "node '{0}': {1}",
                             node ? node.getName().getValue() : "",
                             diagnostic.str());
      });
  Scope scope(state, file.proto.graph());
  SmallVector<DictionaryAttr> attributes;
  for (auto [proto, input, shape] :
       llvm::zip_equal(getTrueInputs(file.proto.graph()), inputs, shapes))
    if (Error error =
            addArgument(state, scope, function.front(), proto->name(), input,
                        shape, options.inputData.lookup(input.name))
                .moveInto(attributes.emplace_back()))
      return error;
  Expected<Outputs> outputs = scope.importGraph();
  if (!outputs)
    return outputs.takeError();
  if (Error error = namedSizes.checkAllApplied())
    return error;
  if (Error error = addResults(state, function, *outputs))
    return error;
  function.setAllArgAttrs(attributes);
  state.builder.sizes.finish();
  state.builder.dropOpsApart();

  // Shape arithmetic, and results that no node reads.
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op->getNumResults() > 0 && op->use_empty())
      op->erase();
  });
  if (failed(verify(*module)))
    return state.builder.takeError();
  return module;
}

void importer::loadImportedDialects(MLIRContext &context) {
  context.loadDialect<
      QDQDialect, irregular::IrregularDialect, arith::ArithDialect,
      cf::ControlFlowDialect, func::FuncDialect, linalg::LinalgDialect,
      math::MathDialect, scf::SCFDialect, tensor::TensorDialect>();
}

Expected<OwningOpRef<ModuleOp>>
OnnxModel::import(MLIRContext &context, const ImportOptions &given) const {
  ImportOptions options = given;
  NamedSizes namedSizes(file->proto.graph(), file->inputs, options);
  Expected<std::vector<OnnxInput>> inputs =
      resolveInputs(file->inputs, options);
  if (!inputs)
    return inputs.takeError();
  loadImportedDialects(context);
  Location location = NameLoc::get(
      StringAttr::get(&context, toUTF8(file->proto.graph().name())));

  Symbols symbols;
  std::vector<Shape> shapes;
  for (auto [index, input] : llvm::enumerate(*inputs))
    if (Error error = declareShape(symbols, input, index, options)
                          .moveInto(shapes.emplace_back()))
      return error;

  // What an attempt learns of the symbols makes the next one's sizes simpler,
  // and may cure its error. Two attempts are the rule.
  for (int attempt = 1;; ++attempt) {
    unsigned version = symbols.getVersion();
    std::vector<Diagnostic> warnings;
    auto module = buildModule(*file, *inputs, shapes, options, symbols,
                              namedSizes, location, warnings);
    bool hasLearned = symbols.getVersion() != version;
    bool hasForgotten = symbols.forgetVanishedReads();
    if ((!hasLearned && !hasForgotten) || attempt == kMaxAttempts) {
      if (!module)
        return addOtherRefusals(module.takeError(), *file, options);
      for (Diagnostic &warning : warnings)
        context.getDiagEngine().emit(std::move(warning));
      return module;
    }
    llvm::consumeError(module.takeError());
  }
}
