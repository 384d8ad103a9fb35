//===- FormPrograms.cpp - Outlines branches and loops ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Each region becomes a function, so that every later pass treats it as it does
// the model itself. A caller's sizes are resolved first. Its regions then start
// from those, and may learn more.

#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/Programs/Captures.h"
#include "Dialect/Plan/Transforms/Programs/CarriedUpdates.h"
#include "Dialect/Plan/Transforms/Programs/SharedWeights.h"
#include "Dialect/Plan/Transforms/Sizes/ResolveSizes.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Programs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

namespace qdq {
#define GEN_PASS_DEF_FORMPROGRAMSPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

/// A bundle's calls nest 64 deep, with its entry.
constexpr unsigned kMaxNesting = 63;

//===----------------------------------------------------------------------===//
// Scalars in memory
//===----------------------------------------------------------------------===//

/// The tensor type in which functions pass a value of `type`.
static Type getPassedType(Type type) {
  if (isa<ShapedType>(type))
    return type;
  return RankedTensorType::get(
      {}, type.isIndex() ? IntegerType::get(type.getContext(), 64) : type);
}

static SmallVector<Value> pass(ImplicitLocOpBuilder &builder, ValueRange values,
                               TypeRange passedTypes) {
  SmallVector<Value> passed;
  for (auto [value, type] : llvm::zip_equal(values, passedTypes))
    passed.push_back(
        isa<ShapedType>(value.getType())
            ? value
            : createCell(builder, value, getElementTypeOrSelf(type)));
  return passed;
}

/// Puts each of `passed` in the place of the original that it was passed for.
static void receive(ImplicitLocOpBuilder &builder, ValueRange originals,
                    ValueRange passed) {
  for (auto [original, value] : llvm::zip(originals, passed)) {
    Value received = value;
    if (!isa<ShapedType>(original.getType()))
      received = tensor::ExtractOp::create(builder, value, ValueRange());
    if (original.getType().isIndex())
      received =
          arith::IndexCastOp::create(builder, original.getType(), received);
    Value(original).replaceAllUsesWith(received);
  }
}

//===----------------------------------------------------------------------===//
// Outlining
//===----------------------------------------------------------------------===//

/// `type`, with no formula for its `?`.
static Type forgetSizes(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  return RankedTensorType::get(tensor.getShape(), tensor.getElementType());
}

static ArrayAttr getMeasuresAttr(Builder &builder,
                                 SmallVector<Extents> measures,
                                 size_t numResults) {
  if (measures.empty())
    return nullptr;
  measures.resize(numResults);
  return builder.getArrayAttr(
      llvm::map_to_vector(measures, [&](ArrayRef<Extent> sizes) -> Attribute {
        return builder.getArrayAttr(
            llvm::map_to_vector(sizes, [&](const Extent &size) -> Attribute {
              return plan::getSizeAttr(builder.getContext(), size);
            }));
      }));
}

namespace {
/// Outlines the regions at the top level of one function.
class RegionOutliner {
public:
  struct Program {
    func::FuncOp function;
    bool isLoop;
    /// Of a loop that has one, with its counter.
    std::optional<Extent> count = {};
    Extent step = 0;
  };

  RegionOutliner(func::FuncOp caller, SymbolTable &symbols,
                 const SizeInference &sizes)
      : caller(caller), symbols(symbols), sizes(sizes) {}
  SmallVector<Program> run();

private:
  func::FuncOp outline(Region &region, StringRef kind, FunctionType type,
                       ArrayRef<Value> inputs);
  Operation *outlineBranch(scf::IfOp op);
  Operation *outlineLoop(Operation *op);

  func::FuncOp caller;
  SymbolTable &symbols;
  const SizeInference &sizes;
  ConstantSizes constants;
  SmallVector<Program> programs;
};

struct FormProgramsPass : qdq::impl::FormProgramsPassBase<FormProgramsPass> {
  void runOnOperation() override;
};
} // namespace

/// Moves `region` into a function whose `type` has what the region carries, and
/// which also takes `inputs`.
func::FuncOp RegionOutliner::outline(Region &region, StringRef kind,
                                     FunctionType type,
                                     ArrayRef<Value> inputs) {
  Location loc = region.getParentOp()->getLoc();
  SmallVector<Type> argumentTypes(type.getInputs());
  llvm::append_range(argumentTypes, ValueRange(inputs).getTypes());
  auto function = func::FuncOp::create(
      loc, kind, type.clone(argumentTypes, type.getResults()));
  function.setPrivate();
  symbols.insert(function);
  programs.push_back(
      {function, isa<LoopLikeOpInterface>(region.getParentOp())});
  Block *block = function.addEntryBlock();
  auto builder = ImplicitLocOpBuilder::atBlockEnd(loc, block);
  if (region.empty()) {
    func::ReturnOp::create(builder);
    return function;
  }

  IRMapping mapping;
  mapping.map(inputs, block->getArguments().take_back(inputs.size()));
  for (Operation *op : Captures(region, constants).copied)
    builder.clone(*op, mapping);
  receive(builder, region.getArguments().take_back(type.getNumInputs()),
          block->getArguments());
  Operation *yield = region.front().getTerminator();
  block->getOperations().splice(block->end(), region.front().getOperations());
  function.walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      operand.set(mapping.lookupOrDefault(operand.get()));
  });
  builder.setInsertionPoint(yield);
  func::ReturnOp::create(
      builder, pass(builder, yield->getOperands(), type.getResults()));
  yield->erase();
  return function;
}

Operation *RegionOutliner::outlineBranch(scf::IfOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Captures captures(op->getRegions(), constants);
  auto types = llvm::map_to_vector(op.getResultTypes(), getPassedType);
  // Each side finds its own sizes for the results.
  FunctionType type =
      builder.getFunctionType({}, llvm::map_to_vector(types, forgetSizes));
  ArrayRef<Value> inputs = captures.inputs.getArrayRef();
  func::FuncOp whenTrue = outline(op.getThenRegion(), "then", type, inputs);
  func::FuncOp whenFalse = outline(op.getElseRegion(), "else", type, inputs);
  ControlSizes control = sizes.getControl(op);
  return plan::IfOp::create(
      builder, types, control.decision, whenTrue.getName(), whenFalse.getName(),
      inputs, /*destinations=*/ValueRange(), /*frame=*/Extent(),
      getMeasuresAttr(builder, control.measures, types.size()));
}

Operation *RegionOutliner::outlineLoop(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  ControlSizes control = sizes.getControl(op);
  auto counted = dyn_cast<scf::ForOp>(op);
  int64_t limit = counted ? std::clamp<int64_t>(control.decision.getMax(), 1,
                                                Extent::kMaxSymbol)
                          : Extent::kMaxSymbol;
  Extent step = Extent::getSymbol(control.counter, 0, limit - 1);
  Region &body = op->getRegions().back();
  if (counted) {
    auto inside =
        ImplicitLocOpBuilder::atBlockBegin(op->getLoc(), &body.front());
    counted.getInductionVar().replaceAllUsesWith(
        plan::SizeOp::create(inside, step));
  }

  // An `scf.while` carries its condition too, which the host reads.
  auto types = llvm::map_to_vector(op->getResultTypes(), getPassedType);
  if (!counted) {
    types.push_back(getPassedType(builder.getI64Type()));
    body.addArgument(builder.getI64Type(), op->getLoc());
  }
  SmallVector<Value> inputs =
      pass(builder, counted ? counted.getInitArgs() : op->getOperands(), types);
  auto getTypesAfter = [&](const Extent &iterations) {
    SmallVector<Type> grown(ValueRange(inputs).getTypes());
    for (auto [number, growth] : llvm::enumerate(control.growth)) {
      Type &type = grown[number];
      Extents shape = plan::getExtents(type);
      for (auto [size, change] : llvm::zip_equal(shape, growth))
        size += change * iterations;
      if (!control.measures.empty())
        for (auto [size, symbol] : llvm::zip(shape, control.measures[number]))
          size = symbol == 0 ? size : plan::getCarriedSymbol(symbol);
      type = plan::getTensorType(shape, getElementTypeOrSelf(type));
    }
    return grown;
  };
  SmallVector<Type> yielded = getTypesAfter(step + 1);
  for (auto [type, measures] : llvm::zip(yielded, control.measures))
    type = measures.empty() ? type : forgetSizes(type);
  FunctionType type = builder.getFunctionType(getTypesAfter(step), yielded);
  Captures captures(body, constants);
  func::FuncOp function =
      outline(body, "loop", type, captures.inputs.getArrayRef());
  llvm::append_range(inputs, captures.inputs);
  if (counted) {
    programs.back().count = control.decision;
    programs.back().step = step;
  }

  auto toAttr = [&](const Extent &size) {
    return plan::getSizeAttr(op->getContext(), size);
  };
  return plan::LoopOp::create(
      builder, types, toAttr(Extent::getSymbol(control.counter, 0, limit)),
      counted ? toAttr(control.decision) : nullptr,
      FlatSymbolRefAttr::get(function), inputs, /*destinations=*/ValueRange(),
      /*frame=*/toAttr(0),
      getMeasuresAttr(builder, control.measures, types.size()));
}

SmallVector<RegionOutliner::Program> RegionOutliner::run() {
  Block &body = caller.front();
  for (Operation &op : llvm::make_early_inc_range(body)) {
    if (!isControlFlow(&op))
      continue;
    auto branch = dyn_cast<scf::IfOp>(op);
    Operation *call = branch ? outlineBranch(branch) : outlineLoop(&op);
    ImplicitLocOpBuilder builder(op.getLoc(), &op);
    receive(builder, op.getResults(), call->getResults());
    op.erase();
  }
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
  return std::move(programs);
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

static bool isInNormalForm(Operation *op) {
  if (auto counted = dyn_cast<scf::ForOp>(op))
    return counted.getInductionVar().getType().isIndex() &&
           isZeroInteger(counted.getLowerBound()) &&
           isOneInteger(counted.getStep());
  auto loop = dyn_cast<scf::WhileOp>(op);
  if (!loop)
    return true;
  ValueRange carried = loop.getBeforeArguments();
  scf::ConditionOp test = loop.getConditionOp();
  return llvm::hasSingleElement(*loop.getBeforeBody()) && !carried.empty() &&
         test.getCondition() == carried.back() &&
         llvm::equal(test.getArgs(), carried.drop_back());
}

static LogicalResult verifyControlFlow(Block &block, unsigned depth) {
  auto canBePassed = [](Type type) {
    return isa<RankedTensorType>(type) || type.isIntOrIndexOrFloat();
  };
  for (Operation &op : block) {
    if (llvm::any_of(op.getResultTypes(), llvm::IsaPred<UnrankedTensorType>))
      return op.emitOpError("expected tensors of known rank");
    if (!isControlFlow(&op))
      continue;
    if (depth == kMaxNesting)
      return op.emitOpError("expected branches and loops to nest at most ")
             << kMaxNesting << " deep";
    if (!isInNormalForm(&op))
      return op.emitOpError("expected the form that --qdq-normalize gives");
    if (!llvm::all_of(op.getResultTypes(), canBePassed))
      return op.emitOpError("expected to give tensors or numbers, but got ")
             << op.getResultTypes();
    for (Region &region : op.getRegions())
      if (!region.empty() &&
          failed(verifyControlFlow(region.front(), depth + 1)))
        return failure();
  }
  return success();
}

/// Erases what a body requires that follows from `step < count`, such as that
/// row `step` of `count` rows exists. The host would test it in each iteration.
static void dropImpliedRequirements(func::FuncOp body, const Extent &step,
                                    const Extent &count) {
  const Extent::Factor *length = count.getSoleFactor();
  if (!length || length->kind != Extent::Factor::Kind::Symbol)
    return;
  auto restate = [&](const Extent::Factor &symbol) {
    return symbol.name == length->name
               ? step + 1 + Extent::getSymbol("%steps left")
               : Extent::getSymbol(symbol.name, symbol.min, symbol.max);
  };
  // One that holds by its symbol's bounds is there to check a read of it.
  for (auto op : llvm::make_early_inc_range(body.getOps<plan::RequireOp>()))
    if (!isNonNegative(op.getSlack()) &&
        isNonNegative(op.getSlack().substitute(restate)))
      op.erase();
}

static LogicalResult formPrograms(RegionOutliner::Program program,
                                  SizeInference::Role role,
                                  SymbolTable &symbols,
                                  llvm::StringSet<> &names) {
  SizeInference sizes(role, names);
  if (failed(resolveSizes(program.function, sizes)))
    return failure();
  if (program.count)
    dropImpliedRequirements(program.function, program.step, *program.count);
  if (program.isLoop)
    updateCarriedInPlace(program.function, sizes);
  for (const auto &callee :
       RegionOutliner(program.function, symbols, sizes).run())
    if (failed(
            formPrograms(callee, SizeInference::Role::Program, symbols, names)))
      return failure();
  return success();
}

void FormProgramsPass::runOnOperation() {
  SymbolTable symbols(getOperation());
  for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
    // Planning refuses any other function, and says why.
    if (!function.getBody().hasOneBlock() ||
        !llvm::all_of(function.getArgumentTypes(),
                      llvm::IsaPred<RankedTensorType>) ||
        llvm::none_of(llvm::make_pointer_range(function.front()),
                      isControlFlow))
      continue;
    llvm::StringSet<> names;
    if (failed(verifyControlFlow(function.front(), /*depth=*/0)) ||
        failed(formPrograms({function, /*isLoop=*/false},
                            SizeInference::Role::Entry, symbols, names)))
      return signalPassFailure();
    markSharedConstants(getOperation());
  }
}
