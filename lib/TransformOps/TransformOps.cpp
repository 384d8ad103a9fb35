//===- TransformOps.cpp - QDQ's ops of the transform dialect --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// With assertions, registering an op calls a check that MLIR's released
// libraries leave out.
#ifndef NDEBUG
#define NDEBUG
#endif

#include "QDQ/TransformOps/TransformOps.h"

#include "Interfaces/Models.h"
#include "QDQ/Conversion/QDQToLinalg/QDQToLinalg.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Interfaces/Interfaces.h"
#include "QDQ/Transforms/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transform_ops;
using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

#define GET_OP_CLASSES
#include "QDQ/TransformOps/TransformOps.cpp.inc"

//===----------------------------------------------------------------------===//
// Patterns
//===----------------------------------------------------------------------===//

void NormalizeOp::populatePatterns(RewritePatternSet &patterns) {
  populateNormalizePatterns(patterns);
}

void FuseContractionsOp::populatePatterns(RewritePatternSet &patterns) {
  populateFuseContractionsPatterns(patterns);
}

void SinkDequantizeOp::populatePatterns(RewritePatternSet &patterns) {
  populateSinkDequantizePatterns(patterns);
}

void HoistQuantizeOp::populatePatterns(RewritePatternSet &patterns) {
  populateHoistQuantizePatterns(patterns);
}

void FuseElementwiseOp::populatePatterns(RewritePatternSet &patterns) {
  populateFuseElementwisePatterns(patterns);
}

void AddDestinationsOp::populatePatterns(RewritePatternSet &patterns) {
  populateAddDestinationPatterns(patterns);
}

void DropDestinationsOp::populatePatterns(RewritePatternSet &patterns) {
  populateDropDestinationPatterns(patterns);
}

void ToLinalgOp::populatePatterns(RewritePatternSet &patterns) {
  populateQDQToLinalgPatterns(patterns);
}

void ExpandNarrowFloatsOp::populatePatterns(RewritePatternSet &patterns) {
  populateExpandNarrowFloatsPatterns(patterns);
}

//===----------------------------------------------------------------------===//
// FuseConsumerOp
//===----------------------------------------------------------------------===//

/// `outermost`, and the loops within it whose results it yields. Gives none
/// unless they are one `scf.forall`, or a perfect nest of `scf.for`.
static SmallVector<LoopLikeOpInterface> getNest(Operation *outermost) {
  if (auto forall = dyn_cast<scf::ForallOp>(outermost))
    return {forall};
  SmallVector<LoopLikeOpInterface> loops;
  for (auto loop = dyn_cast<scf::ForOp>(outermost);
       loop && loop.getNumResults() > 0;
       loop = loop.getYieldedValues()[0].getDefiningOp<scf::ForOp>())
    loops.push_back(loop);
  if (!loops.empty() && !isPerfectlyNestedForLoops(loops))
    loops.clear();
  return loops;
}

/// The consumer's destination will be an operand of `loop`, so its sizes must
/// not be taken from the loop's results.
static void takeSizesFromInits(RewriterBase &rewriter,
                               LoopLikeOpInterface loop) {
  using Bounds = ValueBoundsConstraintSet;
  for (auto [result, init] : llvm::zip(loop->getResults(), loop.getInits())) {
    for (Operation *user : llvm::to_vector(result.getUsers())) {
      auto size = dyn_cast<tensor::DimOp>(user);
      std::optional<int64_t> dim =
          size ? size.getConstantIndex() : std::nullopt;
      if (!dim || !Bounds::compare({result, *dim}, Bounds::EQ, {init, *dim}))
        continue;
      rewriter.setInsertionPoint(size);
      rewriter.replaceOpWithNewOp<tensor::DimOp>(size, init, *dim);
    }
  }
}

DiagnosedSilenceableFailure
FuseConsumerOp::apply(transform::TransformRewriter &rewriter,
                      transform::TransformResults &results,
                      transform::TransformState &state) {
  auto consumers = llvm::to_vector(state.getPayloadOps(getConsumer()));
  auto outermost = llvm::to_vector(state.getPayloadOps(getLoop()));
  if (consumers.size() != 1 || outermost.size() != 1)
    return emitSilenceableError()
           << "expected one consumer and one loop, but got " << consumers.size()
           << " and " << outermost.size();
  Operation *consumer = consumers.front();
  SmallVector<LoopLikeOpInterface> loops = getNest(outermost.front());
  if (loops.empty())
    return emitSilenceableError()
           << "expected an scf.forall or a perfect nest of scf.for";
  if (!llvm::is_contained(loops[0]->getUsers(), consumer))
    return emitSilenceableError()
           << "expected the consumer to read a result of the loop";

  if (canTakeDestination(consumer))
    consumer = *interfaces::addDestination(rewriter, consumer);
  takeSizesFromInits(rewriter, loops[0]);
  FailureOr<scf::SCFFuseConsumerOfSliceResult> fused =
      scf::tileAndFuseConsumer(rewriter, consumer, loops);
  if (failed(fused)) {
    DiagnosedSilenceableFailure failure =
        emitSilenceableError()
        << "expected a tile of the consumer to read just what each trip writes";
    failure.attachNote(consumer->getLoc()) << "the consumer";
    return failure;
  }
  rewriter.eraseOp(consumer);
  results.set(cast<OpResult>(getTiled()), {fused->tiledOps.front()});
  results.set(cast<OpResult>(getNewLoop()), {loops[0].getOperation()});
  return DiagnosedSilenceableFailure::success();
}

//===----------------------------------------------------------------------===//
// SetScheduleOp
//===----------------------------------------------------------------------===//

static bool isSchedule(Attribute attribute) {
  return isa<plan::PlanDialect>(attribute.getDialect()) &&
         !isa<plan::ExtentAttr, plan::ShapeAttr>(attribute);
}

static bool isContraction(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return isa<ContractOp>(op) ||
         (structured && structured.getNumDpsInputs() >= 2 &&
          structured.getNumReductionLoops() > 0);
}

LogicalResult SetScheduleOp::verify() {
  if (bool(getScheduleAttr()) == bool(getParameter()))
    return emitOpError("expected either a schedule or a parameter");
  if (getScheduleAttr() && !isSchedule(getScheduleAttr()))
    return emitOpError("expected a schedule, but got ") << getScheduleAttr();
  return success();
}

void SetScheduleOp::getEffects(Effects &effects) {
  transform::onlyReadsHandle(getOperation()->getOpOperands(), effects);
  transform::modifiesPayload(effects);
}

DiagnosedSilenceableFailure
SetScheduleOp::apply(transform::TransformRewriter &rewriter,
                     transform::TransformResults &,
                     transform::TransformState &state) {
  auto ops = llvm::to_vector(state.getPayloadOps(getTarget()));
  SmallVector<Attribute> schedules = {getScheduleAttr()};
  if (getParameter())
    schedules = llvm::to_vector(state.getParams(getParameter()));
  if (schedules.size() == 1)
    schedules.resize(ops.size(), schedules.front());
  if (schedules.size() != ops.size())
    return emitSilenceableError() << "expected 1 or " << ops.size()
                                  << " schedules, but got " << schedules.size();
  for (auto [op, schedule] : llvm::zip_equal(ops, schedules)) {
    if (!isSchedule(schedule))
      return emitSilenceableError()
             << "expected a schedule, but got " << schedule;
    if (!isa<plan::KernelOp>(op) && !isContraction(op))
      return emitSilenceableError()
             << "expected a contraction or a plan.kernel, but got "
             << op->getName();
  }
  for (auto [op, schedule] : llvm::zip_equal(ops, schedules)) {
    rewriter.startOpModification(op);
    if (auto kernel = dyn_cast<plan::KernelOp>(op))
      kernel.setScheduleAttr(schedule);
    else
      op->setDiscardableAttr(plan::kScheduleAttrName, schedule);
    rewriter.finalizeOpModification(op);
  }
  return DiagnosedSilenceableFailure::success();
}

//===----------------------------------------------------------------------===//
// The extension
//===----------------------------------------------------------------------===//

namespace {
class Extension final : public transform::TransformDialectExtension<Extension> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Extension)
  using Base::Base;

  void init() {
    // Loading it loads all that the patterns create.
    declareGeneratedDialect<QDQDialect>();
    declareGeneratedDialect<irregular::IrregularDialect>();
    registerTransformOps<
#define GET_OP_LIST
#include "QDQ/TransformOps/TransformOps.cpp.inc"
        >();
  }
};
} // namespace

void qdq::registerTransformOps(DialectRegistry &registry) {
  registry.addExtensions<Extension>();
}
