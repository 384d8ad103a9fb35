//===- Weights.cpp - Which constants are worth storing --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Weights.h"

#include "Analysis/OpSemantics.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Programs.h"
#include "QDQ/Dialect/QDQ/Attention.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/RegionUtils.h"

namespace qdq {
#define GEN_PASS_DEF_HOISTWEIGHTSPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

bool ConstantSizes::isCompact(Value value) {
  std::optional<Size> size = lookUp(value);
  return size && size->isCompact;
}

std::optional<ConstantSizes::Size> ConstantSizes::lookUp(Value value) {
  // A graph may be too deep for recursion.
  SmallVector<Value> stack = {value};
  while (!stack.empty()) {
    Value top = stack.back();
    size_t depth = stack.size();
    if (!sizes.contains(top) && top.getDefiningOp())
      llvm::copy_if(getSources(top.getDefiningOp()), std::back_inserter(stack),
                    [&](Value source) { return !sizes.contains(source); });
    if (stack.size() > depth)
      continue;
    if (!sizes.contains(top)) {
      std::optional<Size> size = measure(top);
      sizes[top] = size;
    }
    stack.pop_back();
  }
  return sizes[value];
}

/// Whether computing `value` would take the compiler far more memory or time
/// than the data that it comes from can explain.
static bool isOutsized(Value value, int64_t sourceBytes) {
  constexpr double kFreeElements = 1 << 26, kFreeSteps = 1 << 30;
  constexpr double kPerSourceByte = 64;
  double explained = kPerSourceByte * double(sourceBytes);
  auto elements = double(getNumElements(value).getNumber()), steps = elements;
  if (auto generic = value.getDefiningOp<linalg::GenericOp>())
    steps *= double(ReducedLoops(generic).getTripCount().getNumber());
  return elements > kFreeElements + explained || steps > kFreeSteps + explained;
}

std::optional<ConstantSizes::Size> ConstantSizes::measure(Value value) {
  Operation *op = value.getDefiningOp();
  // What follows a weight, a symbolic size, attention or any op of the plan
  // belongs to the kernels.
  if (!op || isa_and_present<plan::PlanDialect>(op->getDialect()) ||
      isa<AttentionOp>(op) || hasSymbolicShape(op))
    return std::nullopt;

  int64_t sourceBytes = 0;
  bool sourcesAreCompact = true;
  for (Value source : getSources(op)) {
    std::optional<Size> size = sizes.lookup(source);
    if (!size)
      return std::nullopt;
    sourceBytes += size->bytes;
    sourcesAreCompact &= size->isCompact || size->bytes == 0;
  }

  int64_t bytes = plan::getStorageBytes(value.getType()).getNumber();
  if (!isa<ShapedType>(value.getType()) || bytes == 0)
    return Size{std::min(bytes, sourceBytes), false};
  bool isCompact =
      bytes <= sourceBytes || isReduction(op) || irregular::isIrregular(op);
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    isCompact = !isa<SplatElementsAttr>(constant.getValue());
  // These grow a little, and spare the kernel a test for every element.
  if (isa<tensor::PadOp, tensor::ConcatOp>(op))
    isCompact |=
        sourcesAreCompact && (sourceBytes > 0 || isa<tensor::ConcatOp>(op));
  if (!(isCompact && isa<arith::ConstantOp>(op)) && !isa<tensor::EmptyOp>(op) &&
      isOutsized(value, sourceBytes))
    return std::nullopt;
  return Size{isCompact ? bytes : sourceBytes, isCompact};
}

/// Whether `source` is one constant number by which `op` only multiplies: an
/// integer, such as the weights' zero point, or a float that makes one number,
/// such as their scale times a dynamic one. A literal would save the kernel
/// nothing, and make it differ from the same kernel of every other layer.
static bool isLoneFactor(Value source, Operation *op,
                         ConstantSizes &constants) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || !isa<ShapedType>(source.getType()) ||
      getNumElements(source) != 1 || !constants.isConstant(source) ||
      constants.isConstant(op->getResult(0)))
    return false;
  return llvm::any_of(generic.getDpsInputOperands(), [&](OpOperand *input) {
    Value element = generic.getMatchingBlockArgument(input);
    if (input->get() != source || !element.hasOneUse())
      return false;
    Operation *user = *element.user_begin();
    if (isa<arith::ExtSIOp, arith::ExtUIOp>(user))
      return llvm::all_of(user->getUsers(), llvm::IsaPred<arith::MulIOp>);
    return isa<arith::MulFOp>(user) && getProduct(getLoopExtents(generic)) == 1;
  });
}

namespace {
struct HoistWeightsPass : qdq::impl::HoistWeightsPassBase<HoistWeightsPass> {
  void runOnOperation() override;
};
} // namespace

void HoistWeightsPass::runOnOperation() {
  func::FuncOp function = getOperation();
  if (failed(verifyIsPlannable(function)))
    return signalPassFailure();

  // Walk back from the results and checks, through whatever kernels will
  // compute.
  Block &body = function.front();
  ConstantSizes constants;
  DenseMap<Value, Value> weights;
  DenseSet<Operation *> computed = {body.getTerminator()};
  computed.insert_range(body.getOps<plan::CheckOp>());
  computed.insert_range(body.getOps<plan::ReadOp>());
  computed.insert_range(body.getOps<plan::ProgramCall>());
  SmallVector<std::pair<Operation *, Value>> uses;
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body))) {
    if (!computed.contains(&op) || isa<plan::WeightOp>(op))
      continue;
    // What is left of a constant may also lead to a weight, which must not come
    // to depend on another. The kernels get a copy.
    auto isForKernels = [&](OpOperand &use) {
      return computed.contains(body.findAncestorOpInBlock(*use.getOwner()));
    };
    Operation *user = &op;
    if (!llvm::all_of(op.getUses(), isForKernels) &&
        constants.isConstant(op.getResult(0)) && !getSources(&op).empty()) {
      user = OpBuilder(op.getNextNode()).clone(op);
      op.replaceUsesWithIf(user->getResults(), isForKernels);
      computed.erase(&op);
      computed.insert(user);
    }
    for (Value source : getSources(&op)) {
      if (constants.isCompact(source) || isLoneFactor(source, &op, constants))
        uses.emplace_back(user, source);
      else if (source.getDefiningOp())
        computed.insert(source.getDefiningOp());
    }
  }

  OpBuilder builder(&getContext());
  for (auto [user, source] : uses) {
    Value &weight = weights[source];
    if (!weight) {
      builder.setInsertionPointAfterValue(source);
      weight = plan::WeightOp::create(builder, source.getLoc(), source);
    }
    user->walk([&, source = source](Operation *op) {
      op->replaceUsesOfWith(source, weight);
    });
  }
}
