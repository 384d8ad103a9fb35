//===- Bufferization.cpp - The qdq ops, as upstream ops on buffers --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// No qdq op takes a buffer. Each model replaces its op with upstream ops, so
// upstream's passes alone can lower what bufferization gives. Most create ops
// on tensors, which the driver then bufferizes in place, with no analysis. So
// they write only to the op's destination or to a tensor of their own.

#include "Conversion/QDQToLinalg/Lowering.h"
#include "Interfaces/Models.h"
#include "QDQ/Conversion/QDQToLinalg/QDQToLinalg.h"
#include "QDQ/Dialect/QDQ/Attention.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace qdq;
using namespace qdq::interfaces;

/// Upstream cannot lower the conversions of fp8 and fp4 in the body of `op`.
static void expandNarrowFloats(RewriterBase &rewriter, Operation *op) {
  RewritePatternSet patterns(op->getContext());
  populateExpandNarrowFloatsPatterns(patterns);
  walkAndApplyPatterns(
      op, std::move(patterns),
      dyn_cast_if_present<RewriterBase::Listener>(rewriter.getListener()));
}

static LogicalResult replaceWithGeneric(RewriterBase &rewriter, Operation *op,
                                        Operation *generic) {
  expandNarrowFloats(rewriter, generic);
  rewriter.replaceOp(op, generic);
  return success();
}

/// Writes the rows of sequence `batch`, and no other position but a tail.
static void updateSequence(ImplicitLocOpBuilder &builder, UpdateCacheOp op,
                           Value cache, Value rows, Value starts, Value batch) {
  Location loc = op.getLoc();
  int64_t axis = op.getAxis();
  SmallVector<Value> sizes = getValueOrCreateConstantIndexOp(
      builder, loc, memref::getMixedSizes(builder, loc, rows));
  Value count = sizes[axis];
  Value capacity = builder.createOrFold<memref::DimOp>(cache, axis);
  Value first = lowering::createFirstPosition(
      builder, op, memref::LoadOp::create(builder, starts, batch), capacity,
      count);

  Value zero = arith::ConstantIndexOp::create(builder, 0);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  auto forEachElement = [&](Value begin, Value end, auto body) {
    SmallVector<Value> lows(sizes.size(), zero), highs = sizes;
    lows[axis] = begin;
    highs[axis] = end;
    scf::buildLoopNest(builder, loc, ArrayRef(lows).drop_front(),
                       ArrayRef(highs).drop_front(),
                       SmallVector<Value>(sizes.size() - 1, one),
                       [&](OpBuilder &inner, Location, ValueRange others) {
                         SmallVector<Value> at = {batch};
                         llvm::append_range(at, others);
                         body(inner, at);
                       });
  };
  forEachElement(zero, count, [&](OpBuilder &inner, SmallVector<Value> &at) {
    Value element = memref::LoadOp::create(inner, loc, rows, at);
    at[axis] = arith::AddIOp::create(inner, loc, first, at[axis]);
    if (op.getWraps())
      at[axis] = arith::RemUIOp::create(inner, loc, at[axis], capacity);
    memref::StoreOp::create(inner, loc, element, cache, at);
  });
  if (!op.getClearsTail())
    return;
  Value nothing = arith::ConstantOp::create(
      builder, builder.getZeroAttr(op.getType().getElementType()));
  forEachElement(arith::AddIOp::create(builder, first, count), capacity,
                 [&](OpBuilder &inner, SmallVector<Value> &at) {
                   memref::StoreOp::create(inner, loc, nothing, cache, at);
                 });
}

namespace {
/// For an op that reads its operands, and allocates its results.
template <typename Model, typename Op>
struct Allocating : BufferizableOpInterface::ExternalModel<Model, Op> {
  bool bufferizesToAllocation(Operation *, Value) const { return true; }
  bool bufferizesToMemoryRead(Operation *, OpOperand &,
                              const AnalysisState &) const {
    return true;
  }
  bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                               const AnalysisState &) const {
    return false;
  }
  AliasingValueList getAliasingValues(Operation *, OpOperand &,
                                      const AnalysisState &) const {
    return {};
  }
};

template <typename Op>
struct PlainModel final : Allocating<PlainModel<Op>, Op> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    FailureOr<Value> destination =
        allocateTensorForShapedValue(rewriter, op->getLoc(), op->getResult(0),
                                     options, state, /*copy=*/false);
    if (failed(destination))
      return failure();
    rewriter.replaceOp(op, createWithDestination(rewriter, op, *destination));
    return success();
  }
};

template <typename Op>
struct DestinationModel final
    : DstBufferizableOpInterfaceExternalModel<DestinationModel<Op>, Op> {
  /// Every element of the destination is overwritten.
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    return !cast<Op>(op).isDpsInit(&operand);
  }
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &,
                          BufferizationState &) const {
    return replaceWithGeneric(
        rewriter, op, lowering::writeDestination(rewriter, op).getDefiningOp());
  }
};

struct ChooseParametersModel final
    : Allocating<ChooseParametersModel, ChooseParametersOp> {
  LogicalResult bufferize(Operation *operation, RewriterBase &rewriter,
                          const BufferizationOptions &,
                          BufferizationState &) const {
    auto op = cast<ChooseParametersOp>(operation);
    Location loc = op.getLoc();
    Value low = lowering::createZeros(rewriter, loc, {}, rewriter.getF32Type());
    Value high =
        lowering::createZeros(rewriter, loc, {}, rewriter.getF32Type());
    ResultRange range = lowering::widenRanges(
        rewriter, loc, op.getInput(), low, high,
        AffineMap::get(op.getInput().getType().getRank(), 0, op.getContext()));
    rewriter.replaceOp(
        op, lowering::chooseForRange(rewriter, op, range[0], range[1]));
    return success();
  }
};

struct ContractModel final
    : DstBufferizableOpInterfaceExternalModel<ContractModel, ContractOp> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &,
                          BufferizationState &) const {
    Value sum = lowering::writeContract(rewriter, cast<ContractOp>(op));
    return replaceWithGeneric(rewriter, op, sum.getDefiningOp());
  }
};

/// The scores go through buffers, so tile the op first if they are large.
struct AttentionModel final
    : DstBufferizableOpInterfaceExternalModel<AttentionModel, AttentionOp> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    return !cast<AttentionOp>(op).isDpsInit(&operand);
  }
  LogicalResult bufferize(Operation *operation, RewriterBase &rewriter,
                          const BufferizationOptions &,
                          BufferizationState &) const {
    auto op = cast<AttentionOp>(operation);
    expandNarrowFloats(rewriter, op);
    Value result = lowering::decomposeAttention(rewriter, op);
    rewriter.replaceOpWithNewOp<linalg::CopyOp>(op, result, op.getInit());
    return success();
  }
};

struct UpdateCacheModel final
    : DstBufferizableOpInterfaceExternalModel<UpdateCacheModel, UpdateCacheOp> {
  LogicalResult bufferize(Operation *operation, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto op = cast<UpdateCacheOp>(operation);
    FailureOr<Value> cache = getBuffer(rewriter, op.getCache(), options, state),
                     rows = getBuffer(rewriter, op.getRows(), options, state),
                     starts =
                         getBuffer(rewriter, op.getStarts(), options, state);
    if (failed(cache) || failed(rows) || failed(starts))
      return failure();
    lowering::assertCacheRules(rewriter, op);
    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    Value zero = arith::ConstantIndexOp::create(builder, 0);
    Value one = arith::ConstantIndexOp::create(builder, 1);
    auto batches = scf::ForOp::create(
        builder, zero, builder.createOrFold<memref::DimOp>(*cache, 0), one);
    builder.setInsertionPointToStart(batches.getBody());
    updateSequence(builder, op, *cache, *rows, *starts,
                   batches.getInductionVar());
    replaceOpWithBufferizedValues(rewriter, op, *cache);
    return success();
  }
};
} // namespace

void interfaces::attachBufferization(MLIRContext &context) {
  attach<PlainModel, QuantizeOp, DequantizeOp, PackOp, UnpackOp>(context);
  attach<DestinationModel, QuantizeIntoOp, DequantizeIntoOp, PackIntoOp,
         UnpackIntoOp>(context);
  AttentionOp::attachInterface<AttentionModel>(context);
  ChooseParametersOp::attachInterface<ChooseParametersModel>(context);
  ContractOp::attachInterface<ContractModel>(context);
  UpdateCacheOp::attachInterface<UpdateCacheModel>(context);
}
