//===- FormMatmuls.cpp - Brings contractions to one form ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Matmul.h"
#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/Matmuls/PickWeights.h"
#include "Dialect/Plan/Transforms/Partition.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "Dialect/Plan/Transforms/Weights.h"
#include "QDQ/Dialect/Plan/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

namespace qdq {
#define GEN_PASS_DEF_FORMMATMULSPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

namespace {
using Dims = SmallVector<unsigned>;

/// A contraction's loops by their part in a matmul, without those of extent 1.
struct LoopRoles {
  LoopRoles(Contraction contraction, AffineMap lhsMap, AffineMap rhsMap);

  Extents getExtents(ArrayRef<unsigned> dims) const {
    return llvm::map_to_vector<4>(dims,
                                  [&](unsigned dim) { return ranges[dim]; });
  }

  Extents ranges;
  Dims batch, m, n;
  /// The reduced loops: those of a sliding window, then the others. With
  /// channels last, that makes K contiguous for as long as it can be.
  Dims k;
  /// How many of `k` are a window's.
  size_t windows;
};

struct Candidate {
  Contraction contraction;
  /// Weights go on the right.
  bool swapsOperands;
  /// Of weights that the data picks.
  std::optional<Gather> gather;
};

struct FormMatmulsPass : qdq::impl::FormMatmulsPassBase<FormMatmulsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

LoopRoles::LoopRoles(Contraction contraction, AffineMap lhsMap,
                     AffineMap rhsMap)
    : ranges(getLoopExtents(contraction.op)) {
  for (AffineExpr expr :
       contraction.op.getIndexingMapsArray().back().getResults()) {
    auto dim = dyn_cast<AffineDimExpr>(expr);
    if (!dim || ranges[dim.getPosition()] == 1)
      continue;
    unsigned position = dim.getPosition();
    Dims &role = !rhsMap.isFunctionOfDim(position)  ? m
                 : lhsMap.isFunctionOfDim(position) ? batch
                                                    : n;
    role.push_back(position);
  }

  Dims reduced = ReducedLoops(contraction.op).dims;
  auto isWindow = [&](unsigned dim) {
    return !lhsMap.getResultPosition(
        getAffineDimExpr(dim, lhsMap.getContext()));
  };
  llvm::copy_if(reduced, std::back_inserter(k), isWindow);
  windows = k.size();
  llvm::copy_if(reduced, std::back_inserter(k), std::not_fn(isWindow));
}

/// Renumbers `dims` from 0 in `map`, and holds every other loop at 0.
static AffineMap keepLoops(AffineMap map, ArrayRef<unsigned> dims) {
  MLIRContext *context = map.getContext();
  SmallVector<AffineExpr> loops(map.getNumDims(),
                                getAffineConstantExpr(0, context));
  for (auto [position, dim] : llvm::enumerate(dims))
    loops[dim] = getAffineDimExpr(position, context);
  return map.replaceDimsAndSymbols(loops, {}, dims.size(), 0);
}

/// Whether `operand` is a view of an argument that does not hold the elements
/// along `loop` next to each other. Any other tensor can be laid out to suit.
static bool isStrided(Value operand, AffineMap map, ArrayRef<Extent> ranges,
                      unsigned loop) {
  IndexSpace space;
  Indices loops = space.addVariables(ranges);
  auto [source, at] = skipViews(operand, applyMap(map, loops));
  return isa<BlockArgument>(source) &&
         linearize(at, getShape(source)).getStep(getVariable(loops[loop])) != 1;
}

/// Whether running the loops of K past their ends reads only zeros of the
/// padded weights, and nothing before the start of either operand. That is not
/// so for weights that are read at `k + 1`, or for a window that runs backward.
static bool canLengthenK(const LoopRoles &roles, AffineMap inputMap,
                         AffineMap weightsMap) {
  IndexSpace space;
  Indices loops = space.addVariables(roles.ranges);
  Indices indices = applyMap(inputMap, loops);
  indices.append(applyMap(weightsMap, loops));
  return llvm::all_of(roles.k, [&](unsigned loop) {
    return weightsMap.getResultPosition(
               getAffineDimExpr(loop, weightsMap.getContext())) &&
           llvm::all_of(indices, [&](const Index &index) {
             return isNonNegative(index.getStep(getVariable(loops[loop])));
           });
  });
}

/// Lengthens the innermost loops of a convolution's K, whose weights are then
/// padded with zeros, until one access covers them. Says whether the input
/// needs a copy for that.
static bool alignWindow(Contraction contraction, AffineMap map,
                        LoopRoles &roles, const TargetCosts &costs) {
  int64_t perAccess = costs.accessBits / contraction.lhs.getBits();
  if (roles.windows == 0 || roles.k.size() > roles.windows + 1 ||
      perAccess < 2 || !toNumbers(roles.getExtents(roles.k)))
    return false;

  int64_t channels = 1;
  if (roles.k.size() > roles.windows) {
    int64_t range = roles.ranges[roles.k.back()].getNumber();
    // Two half accesses will do, unless that makes them slow.
    bool mayHalve = costs.accessBits > costs.minAccessBits;
    if (range % (mayHalve ? perAccess / 2 : perAccess) == 0)
      return isStrided(contraction.lhs.value, map, roles.ranges,
                       roles.k.back());
    channels = int64_t(llvm::alignTo(
        range, std::min<int64_t>(llvm::PowerOf2Ceil(range), perAccess)));
    roles.ranges[roles.k.back()] = channels;
  }
  // The added taps read real data, and an infinity times zero is not zero.
  if (channels < perAccess && contraction.lhs.getElementType().isInteger()) {
    Extent &taps = roles.ranges[roles.k[roles.windows - 1]];
    taps = roundUp(taps, std::min<int64_t>(llvm::PowerOf2Ceil(taps.getNumber()),
                                           perAccess / channels));
  }
  return true;
}

/// Appends zeros to `operand` until `map` stays inside it.
static Value padToFit(TensorBuilder &builder, Value operand, AffineMap map,
                      ArrayRef<Extent> ranges) {
  IndexSpace space;
  Extents shape = getShape(operand);
  for (auto [size, index] :
       llvm::zip_equal(shape, applyMap(map, space.addVariables(ranges))))
    size = maximum(size, index.getMax() + 1);
  return builder.resize(operand, shape);
}

/// Matches float weights that are gathered from a constant table of matrices.
static std::optional<Gather> matchPickedWeights(Value operand,
                                                ConstantSizes &constants) {
  std::optional<Gather> gather = Gather::match(operand);
  if (gather && getShape(gather->table).size() >= 3 &&
      isa<FloatType>(getElementTypeOrSelf(operand)) &&
      constants.isConstant(gather->table))
    return gather;
  return std::nullopt;
}

/// Makes the batch of the loops that choose among the gathered `weights`, if
/// none is reduced and no other loop is of the batch.
static bool batchByPicks(LoopRoles &roles, const Gather &weights,
                         AffineMap map) {
  AffineMap choice = map.getMajorSubMap(weights.indexRank);
  auto chooses = [&](unsigned loop) { return choice.isFunctionOfDim(loop); };
  if (!selectsLoops(map) || roles.windows != 0 ||
      llvm::any_of(roles.k, chooses) || !llvm::all_of(roles.batch, chooses))
    return false;
  llvm::copy_if(roles.n, std::back_inserter(roles.batch), chooses);
  llvm::erase_if(roles.n, chooses);
  return true;
}

/// The table of the gathered `weights` as [entry, n, k], and the entry for each
/// batch.
static std::pair<Value, Value> foldPickedWeights(TensorBuilder &builder,
                                                 const Gather &weights,
                                                 AffineMap map,
                                                 const LoopRoles &roles) {
  Extents shape = getShape(weights.table);
  Dims dims = llvm::to_vector(llvm::concat<const unsigned>(roles.n, roles.k));
  AffineMap inTable = keepLoops(map.getMinorSubMap(shape.size() - 1), dims)
                          .shiftDims(1)
                          .insertResult(builder.getAffineDimExpr(0), 0);
  shape.truncate(1);
  shape.append(roles.getExtents(dims));
  Value table =
      builder.collapse(builder.copy(weights.table, inTable, shape),
                       {1, int64_t(roles.n.size()), int64_t(roles.k.size())});

  Value picks = builder.copy(
      computePicks(builder, weights),
      keepLoops(map.getMajorSubMap(weights.indexRank), roles.batch),
      roles.getExtents(roles.batch));
  picks = builder.collapse(picks, {int64_t(roles.batch.size())});
  return {table, plan::MaterializeOp::create(builder, picks)};
}

/// contraction(x, w) -> unfold(matmul(fold(x), fold(w))) + init
///
/// Folding a convolution's input gives im2col, as a view that is never stored.
static void formMatmul(Candidate candidate, const TargetCosts &costs) {
  auto &[contraction, swapsOperands, gather] = candidate;
  SmallVector<AffineMap> maps = contraction.op.getIndexingMapsArray();
  if (swapsOperands) {
    std::swap(contraction.lhs, contraction.rhs);
    std::swap(maps[0], maps[1]);
  }
  LoopRoles roles(contraction, maps[0], maps[1]);
  bool hasPicks = gather && batchByPicks(roles, *gather, maps[1]);
  // Dot products and depthwise convolutions would fill one column of a tile.
  bool isDepthwise = !roles.batch.empty() && roles.windows == roles.k.size();
  if (llvm::is_contained(roles.ranges, 0) ||
      (roles.n.empty() && (roles.m.empty() || isDepthwise)))
    return;

  TensorBuilder builder(contraction.op);
  if (canLengthenK(roles, maps[0], maps[1]) &&
      alignWindow(contraction, maps[0], roles, costs)) {
    Value &input = contraction.lhs.value, &weights = contraction.rhs.value;
    weights = padToFit(builder, weights, maps[1], roles.ranges);
    input = plan::MaterializeOp::create(
        builder, padToFit(builder, input, maps[0], roles.ranges));
  }
  auto fold = [&](MatmulOperand operand, AffineMap map, const Dims &rows) {
    Dims dims = llvm::to_vector(
        llvm::concat<const unsigned>(roles.batch, rows, roles.k));
    Value unfolded = builder.copy(operand.value, keepLoops(map, dims),
                                  roles.getExtents(dims));
    operand.value = builder.collapse(unfolded, {int64_t(roles.batch.size()),
                                                int64_t(rows.size()),
                                                int64_t(roles.k.size())});
    return operand;
  };
  MatmulOperand lhs = fold(contraction.lhs, maps[0], roles.m);
  MatmulOperand rhs;
  Value picks;
  if (hasPicks)
    std::tie(rhs.value, picks) =
        foldPickedWeights(builder, *gather, maps[1], roles);
  else
    rhs = fold(contraction.rhs, maps[1], roles.n);

  // Matrix units accumulate in 32 bits.
  Type resultType = contraction.getAccumulatorType();
  Type accumulatorType = resultType;
  if (resultType.getIntOrFloatBitWidth() < 32)
    accumulatorType = isa<FloatType>(resultType) ? Type(builder.getF32Type())
                                                 : builder.getI32Type();
  Matmul matmul = builder.matmul(lhs, rhs, accumulatorType);
  if (picks)
    pickWeights(matmul.op, picks);
  for (NamedAttribute attribute : contraction.op->getDiscardableAttrs())
    if (attribute.getName() !=
        linalg::LinalgDialect::kMemoizedIndexingMapsAttrName)
      matmul.op->setDiscardableAttr(attribute.getName(), attribute.getValue());

  Value result =
      builder.expand(matmul.getResult(),
                     {roles.getExtents(roles.batch), roles.getExtents(roles.m),
                      roles.getExtents(roles.n)});
  Dims dims = llvm::to_vector(
      llvm::concat<const unsigned>(roles.batch, roles.m, roles.n));
  AffineMap toResult =
      builder.getProjection(roles.ranges.size(), dims)
          .compose(inverseAndBroadcastProjectedPermutation(maps[2]));
  result = builder.copy(result, toResult, getShape(contraction.getResult()));
  result = builder.convert(result, resultType);

  if (Value init = contraction.op.getOperand(2); !isAllZeros(init))
    result = builder.map({init, result}, resultType, [&](ValueRange elements) {
      return builder.addScalars(elements[0], elements[1]);
    });
  contraction.getResult().replaceAllUsesWith(result);
  contraction.op.erase();
}

void FormMatmulsPass::runOnOperation() {
  llvm::Expected<TargetCosts> costs = lookUpCosts(target);
  if (!costs) {
    getOperation().emitError(llvm::toString(costs.takeError()));
    return signalPassFailure();
  }
  if (accessBits != 0)
    costs->accessBits = accessBits;
  if (failed(verifyIsPlannable(getOperation())))
    return signalPassFailure();

  ConstantSizes constants;
  SmallVector<Candidate> worklist;
  for (Operation &op : getOperation().getOps()) {
    std::optional<Contraction> contraction = Contraction::match(&op);
    if (!contraction || constants.isConstant(contraction->getResult()))
      continue;
    Value lhs = contraction->lhs.value, rhs = contraction->rhs.value;
    bool swapsOperands =
        constants.isConstant(lhs) ||
        (matchPickedWeights(lhs, constants) && !constants.isConstant(rhs));
    worklist.push_back(
        {*contraction, swapsOperands,
         matchPickedWeights(swapsOperands ? lhs : rhs, constants)});
  }
  // Consumers go first, since each holds the results of its producers.
  for (const Candidate &candidate : llvm::reverse(worklist))
    formMatmul(candidate, *costs);
}
