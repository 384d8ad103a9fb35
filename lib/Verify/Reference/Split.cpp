//===- Split.cpp - Gives each op a function -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verify/Reference/Steps.h"

#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace qdq::reference;

bool qdq::reference::isRecomputed(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return !getTensorSpec(constant.getType(), Signedness::Signed);
  return isa<tensor::EmptyOp>(op) ||
         !llvm::all_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>);
}

/// Finds the ops that the function of `root` holds, and the tensors it takes.
static void collectBody(Operation *root, SetVector<Operation *> &body,
                        SetVector<Value> &arguments) {
  body.insert(root);
  for (size_t next = 0; next < body.size(); ++next) {
    SetVector<Value> operands(llvm::from_range, body[next]->getOperands());
    getUsedValuesDefinedAbove(body[next]->getRegions(), operands);
    for (Value operand : operands) {
      Operation *producer = operand.getDefiningOp();
      if (producer && isRecomputed(producer))
        body.insert(producer);
      else
        arguments.insert(operand);
    }
  }
}

/// A function, not yet named, that computes `results` by `root`.
static OwningOpRef<func::FuncOp> outline(Operation *root, ValueRange results,
                                         SetVector<Value> &arguments) {
  SetVector<Operation *> body;
  collectBody(root, body, arguments);
  SmallVector<Operation *> ops = body.takeVector();
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });

  OpBuilder builder(root->getContext());
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      root->getLoc(), "step",
      builder.getFunctionType(ValueRange(arguments.getArrayRef()), results));
  builder.setInsertionPointToStart(function->addEntryBlock());
  for (BlockArgument argument : function->getArguments())
    function->setArgAttr(argument.getArgNumber(),
                         bufferization::BufferizationDialect::kWritableAttrName,
                         builder.getBoolAttr(false));

  IRMapping mapping;
  mapping.map(arguments, function->getArguments());
  for (Operation *op : ops)
    builder.clone(*op, mapping);
  func::ReturnOp::create(builder, root->getLoc(),
                         llvm::map_to_vector(results, [&](Value result) {
                           return mapping.lookup(result);
                         }));
  return function;
}

static double estimateIterations(Operation *op) {
  if (isa<RegionBranchOpInterface>(op)) {
    constexpr double kTypicalCount = 16;
    double iterations = 0;
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        iterations += estimateIterations(&inner);
    return iterations * (isa<LoopLikeOpInterface>(op) ? kTypicalCount : 1);
  }
  SmallVector<int64_t> extents;
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    extents = linalgOp.getStaticLoopRanges();
  else if (isa<tensor::PadOp, tensor::ConcatOp, tensor::ExtractSliceOp>(op))
    extents.assign(cast<ShapedType>(op->getResult(0).getType()).getShape());
  // Of all the sizes that data decides, together.
  constexpr double kTypicalSize = 1024;
  double iterations = ShapedType::isDynamicShape(extents) ? kTypicalSize : 1;
  for (int64_t extent : extents)
    iterations *= ShapedType::isDynamic(extent) ? 1 : extent;
  return iterations;
}

Steps qdq::reference::splitIntoSteps(func::FuncOp graph) {
  Steps program;
  program.functions = ModuleOp::create(graph.getLoc());
  Block &block = graph.front();
  program.results = block.getTerminator()->getOperands();
  DenseSet<Value> returned(llvm::from_range, program.results);

  llvm::StringMap<std::string> nameByText;
  for (Operation &op : block.without_terminator()) {
    bool isReturned = llvm::any_of(
        op.getResults(), [&](Value value) { return returned.contains(value); });
    if (isa<arith::ConstantOp>(op) || (isRecomputed(&op) && !isReturned))
      continue;

    SmallVector<Value> results =
        llvm::filter_to_vector(ValueRange(op.getResults()), [](Value result) {
          return isa<RankedTensorType>(result.getType());
        });
    SetVector<Value> arguments;
    OwningOpRef<func::FuncOp> function = outline(&op, results, arguments);

    std::string text;
    llvm::raw_string_ostream os(text);
    function->print(os, OpPrintingFlags().assumeVerified().useLocalScope());
    std::string &name = nameByText[text];
    if (name.empty()) {
      name = "step" + std::to_string(nameByText.size());
      function->setName(name);
      program.functions->push_back(function.release());
    }
    program.iterations[name] += estimateIterations(&op);
    program.steps.push_back({&op, name, arguments.takeVector()});
  }
  return program;
}
