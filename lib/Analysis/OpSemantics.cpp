//===- OpSemantics.cpp - Which elements of its operands an op reads -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/OpSemantics.h"

#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Programs.h"
#include "QDQ/Dialect/QDQ/Attention.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

Extents qdq::getShape(Value value) { return plan::getExtents(value.getType()); }

Extent qdq::getNumElements(Value value) { return getProduct(getShape(value)); }

bool qdq::hasSymbolicShape(Operation *op) {
  auto isSymbolic = [](Type type) {
    return isa<ShapedType>(type) && !cast<ShapedType>(type).hasStaticShape();
  };
  return llvm::any_of(op->getOperandTypes(), isSymbolic) ||
         llvm::any_of(op->getResultTypes(), isSymbolic);
}

Extents qdq::getLoopExtents(GenericOp op) {
  Extents extents(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    Extents shape = getShape(operand.get());
    for (auto [expr, size] : llvm::zip_equal(
             op.getMatchingIndexingMap(&operand).getResults(), shape))
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        extents[loop.getPosition()] = size;
  }
  return extents;
}

//===----------------------------------------------------------------------===//
// What kernels can compute
//===----------------------------------------------------------------------===//

static LogicalResult verifyType(Operation *op, Type type) {
  auto tensorType = dyn_cast<RankedTensorType>(type);
  if (tensorType && !plan::hasExtents(type))
    return op->emitOpError(
               "expected a static shape or a plan.shape in a kernel, but got ")
           << type;
  if (tensorType && tensorType.hasStaticShape() && tensorType.getEncoding())
    return op->emitOpError("expected a tensor with no encoding in a kernel, "
                           "but got ")
           << type;
  Type element = tensorType ? tensorType.getElementType() : type;
  if (!element.isSignlessIntOrIndexOrFloat() ||
      (!element.isIndex() &&
       (element.getIntOrFloatBitWidth() > 64 ||
        !llvm::isPowerOf2_32(element.getIntOrFloatBitWidth()))))
    return op->emitOpError("expected signless integers or floats of 1, 2, 4, "
                           "8, 16, 32 or 64 bits in a kernel, but got ")
           << type;
  if (isa<Float8E3M4Type, Float8E4M3Type, Float8E4M3B11FNUZType>(element))
    return op->emitOpError("expected a float format of ONNX in a kernel, but "
                           "got ")
           << type;
  return success();
}

static LogicalResult verifyTypes(Operation *op) {
  for (Type type : llvm::concat<Type>(TypeRange(op->getOperands()),
                                      TypeRange(op->getResults())))
    if (failed(verifyType(op, type)))
      return failure();
  return success();
}

static bool isScalarOp(Operation *op) {
  if (isa<tensor::ExtractOp, linalg::IndexOp, arith::ConstantOp, plan::SizeOp>(
          op))
    return true;
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         !isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op) &&
         op->getNumResults() == 1 &&
         !isa<ShapedType>(op->getResult(0).getType());
}

static LogicalResult verifyScalarOp(Operation *op) {
  if (!isScalarOp(op))
    return op->emitOpError("cannot be part of a kernel");
  if (auto truncation = dyn_cast<arith::TruncFOp>(op);
      truncation && truncation.getRoundingmode())
    return op->emitOpError("expected no rounding mode in a kernel; "
                           "--qdq-normalize spells it out");
  return verifyTypes(op);
}

/// The narrowest type in which a kernel computes an `Index`.
constexpr unsigned kIndexBits = 32;

static bool fitsInBits(const Index &index, unsigned bits) {
  return llvm::isIntN(bits, index.getMin().getMin()) &&
         llvm::isIntN(bits, index.getMax().getMax());
}

/// Whether `map` is affine, and divides only numbers of 32 bits, by positive
/// ones.
static bool isComputableMap(AffineMap map, ArrayRef<Extent> ranges) {
  IndexSpace space;
  // A symbolic loop has fewer than 2^31 iterations, and a small offset keeps it
  // within an unsigned division.
  auto staysNearLoop = [&](const Index &index) {
    return llvm::any_of(ranges, [&](const Extent &range) {
      return !range.isNumber() &&
             (index + INT16_MAX).isBelow(range + UINT16_MAX);
    });
  };
  auto visit = [&](AffineExpr part) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(part);
    if (!binary || part.getKind() == AffineExprKind::Add ||
        part.getKind() == AffineExprKind::Mul)
      return WalkResult::advance();
    // The walk has been through the dividend already.
    AffineMap dividend = AffineMap::get(ranges.size(), 0, binary.getLHS());
    int64_t divisor = cast<AffineConstantExpr>(binary.getRHS()).getValue();
    Index index = applyMap(dividend, space.addVariables(ranges))[0];
    return WalkResult(
        success(divisor > 0 && fitsInBits(divisor, kIndexBits) &&
                (fitsInBits(index, kIndexBits) || staysNearLoop(index))));
  };
  return llvm::all_of(map.getResults(), [&](AffineExpr index) {
    return index.isPureAffine() && !index.walk(visit).wasInterrupted();
  });
}

static LogicalResult verifyGeneric(GenericOp op) {
  if (!op.hasPureTensorSemantics())
    return op.emitOpError("expected tensor operands in a kernel");
  llvm::SmallBitVector reduced;
  for (OpResult result : op->getResults()) {
    AffineMap map = op.getIndexingMapMatchingResult(result);
    if (!selectsLoops(map))
      return op.emitOpError("expected a result map that permutes loops, but "
                            "got ")
             << AffineMapAttr::get(map);
    for (auto [index, size] :
         llvm::zip_equal(map.getResults(), getShape(result)))
      if (isa<AffineConstantExpr>(index) && size != 1)
        return op.emitOpError("expected a result map that reaches every "
                              "element in a kernel, but got ")
               << AffineMapAttr::get(map) << " for " << result.getType();
    if (result.getResultNumber() > 0 && reduced != getUnusedDimsBitVector(map))
      return op.emitOpError("expected all results to reduce the same loops");
    reduced = getUnusedDimsBitVector(map);
  }
  Extents ranges = getLoopExtents(op);
  for (AffineMap map : op.getIndexingMapsArray())
    if (!isComputableMap(map, ranges))
      return op.emitOpError("expected an affine indexing map that divides only "
                            "32-bit numbers by positive ones, but got ")
             << AffineMapAttr::get(map);
  for (Operation &inner : op.getBody()->without_terminator())
    if (failed(verifyScalarOp(&inner)))
      return failure();
  return success();
}

LogicalResult qdq::verifyIsComputable(Operation *op) {
  if (failed(verifyTypes(op)))
    return failure();
  auto require = [&](bool holds, StringRef what) -> LogicalResult {
    if (holds)
      return success();
    return op->emitOpError("expected ") << what << " in a kernel";
  };
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case(verifyGeneric)
      .Case([&](AttentionOp attention) {
        for (Operation &scalar : attention.getBody().getOps())
          if (!isa<YieldOp>(scalar) && failed(verifyScalarOp(&scalar)))
            return failure();
        return require(
            attention.hasKernel(),
            "keys, heads of fixed sizes, and one type other than f64");
      })
      .Case([&](tensor::PadOp pad) {
        return require(
            pad.getConstantPaddingValue() &&
                llvm::all_of(pad->getOperands().drop_front(), plan::isSize),
            "static amounts and one padding value");
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        return require(
            slice.getStrides().empty() &&
                llvm::all_of(slice->getOperands().drop_front(), plan::isSize),
            "static offsets and strides");
      })
      .Case([&](linalg::FillOp fill) {
        return require(fill.value().getType() ==
                           getElementTypeOrSelf(fill.output()),
                       "a value of the result's element type");
      })
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ConcatOp,
            tensor::EmptyOp, plan::DequantizeOp, plan::MaterializeOp,
            plan::StageOp, irregular::ScanOp, irregular::ScatterOp,
            irregular::SuppressOp, irregular::TopKOp>(
          [](auto) { return success(); })
      .Default(verifyScalarOp);
}

LogicalResult qdq::verifyIsPlannable(FunctionOpInterface function) {
  if (!function.getFunctionBody().hasOneBlock())
    return function.emitOpError("expected a body of one block to plan");
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes())) {
    if (!plan::hasExtents(type))
      return function.emitOpError("expected arguments and results that are "
                                  "tensors of a known shape, but got ")
             << type;
    if (failed(verifyType(function, type)))
      return failure();
  }
  for (Operation &op : function.getFunctionBody().front().without_terminator())
    if (!isa<plan::WeightOp, plan::PartialsOp, plan::CheckOp, plan::FlagOp,
             plan::RequireOp, plan::ReadOp, plan::ReuseOp, plan::ScatterOp,
             plan::ProgramCall>(op) &&
        failed(verifyIsComputable(&op)))
      return failure();
  return success();
}

SmallVector<Value> qdq::getSources(Operation *op) {
  SetVector<Value> sources;
  if (auto fill = dyn_cast<linalg::FillOp>(op))
    return {fill.value()};
  auto generic = dyn_cast<GenericOp>(op);
  for (OpOperand &operand : op->getOpOperands())
    if (!generic || generic.payloadUsesValueFromOperand(&operand))
      sources.insert(operand.get());
  getUsedValuesDefinedAbove(op->getRegions(), sources);
  return sources.takeVector();
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

bool qdq::isCopy(Operation *op) {
  auto generic = dyn_cast_if_present<GenericOp>(op);
  return generic && generic.getNumDpsInputs() == 1 &&
         generic.getNumResults() == 1 && generic.getNumReductionLoops() == 0 &&
         isa<ShapedType>(generic.getOperand(0).getType()) &&
         generic.getBody()->getTerminator()->getOperand(0) ==
             generic.getBody()->getArgument(0);
}

bool qdq::isView(Operation *op) {
  return isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                         tensor::ExtractSliceOp, tensor::PadOp,
                         plan::MaterializeOp, plan::StageOp>(op) ||
         isCopy(op);
}

Indices qdq::getSourceIndices(Operation *view, ArrayRef<Index> at) {
  Indices source;
  TypeSwitch<Operation *>(view)
      .Case([&](tensor::CollapseShapeOp op) {
        Extents shape = getShape(op.getSrc());
        for (auto [index, group] :
             llvm::zip_equal(at, op.getReassociationIndices()))
          source.append(delinearize(
              index, ArrayRef(shape).slice(group.front(), group.size())));
        source.resize(shape.size());
      })
      .Case([&](tensor::ExpandShapeOp op) {
        Extents shape = getShape(op);
        for (ArrayRef<int64_t> group : op.getReassociationIndices())
          source.push_back(
              linearize(at.slice(group.front(), group.size()),
                        ArrayRef(shape).slice(group.front(), group.size())));
      })
      .Case([&](tensor::ExtractSliceOp op) {
        llvm::SmallBitVector dropped = op.getDroppedDims();
        for (auto [dim, offset, stride] :
             llvm::enumerate(op.getMixedOffsets(), op.getStaticStrides()))
          source.push_back(
              (dropped[dim] ? Index() : at.consume_front() * stride) +
              plan::getExtent(offset));
      })
      .Case([&](tensor::PadOp op) {
        for (auto [index, low] : llvm::zip_equal(at, op.getMixedLowPad()))
          source.push_back(index - plan::getExtent(low));
      })
      .Case<plan::MaterializeOp, plan::StageOp>(
          [&](auto) { source.assign(at); })
      .Case([&](GenericOp op) {
        source = applyMap(op.getMatchingIndexingMap(&op->getOpOperand(0)),
                          getLoopIndices(op->getOpResult(0), at));
      });
  return source;
}

Origin qdq::findOrigin(Value tensor, ArrayRef<Index> at,
                       function_ref<bool(Value)> isSource) {
  Origin origin{tensor, Indices(at)};
  while (!isSource || !isSource(origin.tensor)) {
    Operation *op = origin.tensor.getDefiningOp();
    auto generic = dyn_cast_if_present<GenericOp>(op);
    bool isUnary = generic && generic.getNumDpsInputs() == 1 &&
                   generic.getNumResults() == 1 && !isReduction(op) &&
                   !generic.hasIndexSemantics() &&
                   !generic.isInitTensor(generic.getDpsInitOperand(0)) &&
                   isa<ShapedType>(op->getOperand(0).getType()) &&
                   generic.getOps<tensor::ExtractOp>().empty();
    if (!isUnary && (!isView(op) || isa<tensor::PadOp>(op)))
      break;
    origin = {op->getOperand(0), getSourceIndices(op, origin.at),
              origin.isComputed || !isView(op)};
  }
  return origin;
}

std::pair<Value, Indices> qdq::skipViews(Value value, Indices at) {
  while (isView(value.getDefiningOp())) {
    at = getSourceIndices(value.getDefiningOp(), at);
    value = value.getDefiningOp()->getOperand(0);
  }
  return {value, at};
}

//===----------------------------------------------------------------------===//
// Generics
//===----------------------------------------------------------------------===//

static Index applyExpr(AffineExpr expr, ArrayRef<Index> loops) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return loops[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();

  auto binary = cast<AffineBinaryOpExpr>(expr);
  Index lhs = applyExpr(binary.getLHS(), loops);
  Index rhs = applyExpr(binary.getRHS(), loops);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return rhs.isConstant() ? lhs * rhs.getOffset() : rhs * lhs.getOffset();
  case AffineExprKind::FloorDiv:
    return lhs / rhs.getOffset();
  case AffineExprKind::CeilDiv:
    return (lhs + rhs - 1) / rhs.getOffset();
  case AffineExprKind::Mod:
    return lhs % rhs.getOffset();
  default:
    llvm_unreachable("indexing maps have no symbols");
  }
}

bool qdq::selectsLoops(AffineMap map) {
  return map.dropZeroResults().isProjectedPermutation();
}

Indices qdq::applyMap(AffineMap map, ArrayRef<Index> loops) {
  return llvm::map_to_vector<4>(map.getResults(), [&](AffineExpr expr) {
    return applyExpr(expr, loops);
  });
}

Indices qdq::invertMap(AffineMap map, ArrayRef<Index> at) {
  Indices loops(map.getNumDims());
  for (auto [expr, index] : llvm::zip_equal(map.getResults(), at))
    if (auto dim = dyn_cast<AffineDimExpr>(expr))
      loops[dim.getPosition()] = index;
  return loops;
}

ReducedLoops::ReducedLoops(GenericOp op) {
  llvm::SmallBitVector reduced = getUnusedDimsBitVector(
      op.getIndexingMapMatchingResult(op->getOpResult(0)));
  if (reduced.none())
    return;
  Extents ranges = getLoopExtents(op);
  for (unsigned dim : reduced.set_bits()) {
    if (ranges[dim] == 1)
      continue;
    dims.push_back(dim);
    extents.push_back(ranges[dim]);
  }
}

bool qdq::isReduction(Operation *op) {
  auto generic = dyn_cast_if_present<GenericOp>(op);
  return generic && !ReducedLoops(generic).dims.empty();
}

Indices qdq::getLoopIndices(OpResult result, ArrayRef<Index> at,
                            ArrayRef<Index> reduced) {
  auto op = cast<GenericOp>(result.getOwner());
  Indices loops = invertMap(op.getIndexingMapMatchingResult(result), at);
  if (!reduced.empty())
    for (auto [dim, index] : llvm::zip_equal(ReducedLoops(op).dims, reduced))
      loops[dim] = index;
  return loops;
}

/// What `op` gives in unbounded integers, where its operands are `operands`.
static std::optional<Index> applySymbolically(Operation *op,
                                              ArrayRef<Index> operands) {
  const Index &lhs = operands.front(), &rhs = operands.back();
  if (isa<arith::IndexCastOp, arith::TruncIOp>(op))
    return lhs;
  if (isa<arith::AddIOp>(op))
    return lhs + rhs;
  if (isa<arith::SubIOp>(op))
    return lhs - rhs;
  if (isa<arith::MulIOp>(op) && lhs.isConstant())
    return rhs * lhs.getOffset();
  if (!rhs.isConstant())
    return std::nullopt;
  if (isa<arith::MulIOp>(op))
    return lhs * rhs.getOffset();
  if (!isNonNegative(lhs.getMin()) || !isLess(0, rhs.getOffset()))
    return std::nullopt;
  return isa<arith::DivUIOp, arith::DivSIOp>(op) ? lhs / rhs.getOffset()
                                                 : lhs % rhs.getOffset();
}

static std::optional<Index> getSymbolicValue(Value value, ArrayRef<Index> loops,
                                             DenseMap<Value, Index> &known) {
  if (auto found = known.find(value); found != known.end())
    return found->second;

  std::optional<Index> result;
  Operation *op = value.getDefiningOp();
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant))) {
    result = constant.getSExtValue();
  } else if (auto size = dyn_cast_if_present<plan::SizeOp>(op)) {
    result = size.getValue();
  } else if (auto index = dyn_cast_if_present<linalg::IndexOp>(op)) {
    result = loops[index.getDim()];
  } else if (isa_and_present<arith::IndexCastOp, arith::TruncIOp, arith::AddIOp,
                             arith::SubIOp, arith::MulIOp, arith::DivUIOp,
                             arith::DivSIOp, arith::RemUIOp, arith::RemSIOp>(
                 op)) {
    Indices operands;
    for (Value operand : op->getOperands()) {
      std::optional<Index> symbolic = getSymbolicValue(operand, loops, known);
      if (!symbolic)
        return std::nullopt;
      operands.push_back(*symbolic);
    }
    result = applySymbolically(op, operands);
  }

  // An `Index` never wraps, so it must fit both the value's type and the one
  // that a kernel would compute it in. `i * 1103515245` fits neither for i = 2.
  Type type = value.getType();
  unsigned bits = type.isIndex() ? kIndexBits : type.getIntOrFloatBitWidth();
  if (!result || !fitsInBits(*result, std::min(bits, kIndexBits)))
    return std::nullopt;
  return known[value] = *result;
}

std::optional<Index> qdq::getSymbolicValue(Value value, ArrayRef<Index> loops) {
  DenseMap<Value, Index> known;
  return ::getSymbolicValue(value, loops, known);
}

Operation *qdq::getCombiner(GenericOp op) {
  return op.getNumResults() == 1 ? getCombiner(op, 0) : nullptr;
}

Operation *qdq::getCombiner(GenericOp op, unsigned result) {
  BlockArgument accumulator = op.getRegionOutputArgs()[result];
  Value yielded = op.getBody()->getTerminator()->getOperand(result);
  Operation *combiner = yielded.getDefiningOp();
  if (!accumulator.hasOneUse() || !yielded.hasOneUse() ||
      combiner != *accumulator.user_begin())
    return nullptr;
  return isa<arith::AddFOp, arith::AddIOp, arith::MulFOp, arith::MulIOp,
             arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
             arith::MinNumFOp, arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp,
             arith::MinUIOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp>(
             combiner)
             ? combiner
             : nullptr;
}

bool qdq::visitsEachElementOnce(GenericOp op) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op.getRegion(), captured);
  auto isConstant = [](Value value) {
    return !isa<ShapedType>(value.getType()) &&
           value.getDefiningOp<arith::ConstantOp>();
  };
  return op.getNumDpsInputs() == 1 && op.getNumResults() == 1 &&
         !op.hasIndexSemantics() && llvm::all_of(captured, isConstant) &&
         selectsLoops(op.getIndexingMapsArray().front()) &&
         getProduct(getLoopExtents(op)) == getNumElements(op.getOperand(0));
}

double qdq::getOpsPerElement(Operation *op) {
  // What a division or a transcendental function costs.
  constexpr double kOpsPerCostlyOp = 8;
  // A conversion, a subtraction and a multiplication.
  if (isa<plan::DequantizeOp>(op))
    return 3;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic)
    return 0;
  double ops = 0;
  for (Operation &scalar : generic.getBody()->without_terminator()) {
    bool isCostly =
        isa<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(scalar) ||
        (isa<math::MathDialect>(scalar.getDialect()) &&
         !isa<math::RoundEvenOp, math::AbsFOp>(scalar));
    ops += isCostly ? kOpsPerCostlyOp : 1;
  }
  return ops * double(ReducedLoops(generic).getTripCount().estimate());
}
