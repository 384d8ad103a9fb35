//===- Sharding.cpp - Splits the qdq ops over a grid of devices -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Each op is a nest of loops, and each dimension of its tensors follows one
// loop. Some loops cannot be split, or only at certain sizes. Propagation keeps
// those whole, so a tensor that is split there is gathered first.

#include "Conversion/QDQToLinalg/Lowering.h"
#include "Interfaces/AttentionAxes.h"
#include "Interfaces/Models.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Shard/Interfaces/ShardingInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace mlir::shard;
using namespace qdq;
using namespace qdq::interfaces;
using utils::IteratorType;

namespace {
struct Loop {
  /// A loop that stays whole.
  Loop() = default;
  Loop(int64_t size, std::optional<int64_t> unit = std::nullopt)
      : size(size), unit(unit), isSplittable(true) {}

  /// `parts` may be dynamic.
  bool canSplit(int64_t parts) const {
    if (!isSplittable || ShapedType::isDynamicShape({size, parts}))
      return parts == 1 || (isSplittable && !unit);
    return size % parts == 0 && size / parts % unit.value_or(1) == 0;
  }

  int64_t size = ShapedType::kDynamic;
  /// If the loop also indexes blocks or bytes, each part must be known to be a
  /// multiple of this, so that they are split at the same places.
  std::optional<int64_t> unit;
  bool isSplittable = false;
  bool isReduced = false;
};

struct Nest {
  /// Adds a loop for each dimension of `tensor`, and gives their numbers.
  SmallVector<unsigned> addLoops(Value tensor) {
    SmallVector<unsigned> numbers;
    for (int64_t size : getType(tensor).getShape()) {
      numbers.push_back(loops.size());
      loops.emplace_back(size);
    }
    return numbers;
  }

  SmallVector<Loop> loops;
  /// For each operand and then each result, the loop of each dimension.
  SmallVector<SmallVector<unsigned>> indices;
};
} // namespace

//===----------------------------------------------------------------------===//
// The loops of each op
//===----------------------------------------------------------------------===//

static Nest describeQuantization(Operation *op) {
  Parameters parameters = getParameters(op);
  Nest nest;
  SmallVector<unsigned> all = nest.addLoops(op->getOperand(0)), scale;
  if (parameters.isPerAxis())
    scale = {unsigned(*parameters.axis)};
  if (parameters.isBlocked()) {
    scale = all;
    if (*parameters.blockSize > 1)
      nest.loops[*parameters.axis].unit = parameters.blockSize;
  }
  nest.indices = {all, scale};
  if (parameters.zeroPoint)
    nest.indices.push_back(scale);
  nest.indices.resize(op->getNumOperands() + 1, all);
  return nest;
}

/// The bytes follow dimension 0 of the elements, the only one whose parts are
/// contiguous.
static Nest describePacking(Operation *op) {
  bool packs = isa<PackOp, PackIntoOp>(op);
  RankedTensorType type = getType(packs ? op->getOperand(0) : op->getResult(0));
  Nest nest;
  nest.loops.resize(std::max<int64_t>(type.getRank(), 1));
  if (type.getRank() > 0) {
    int64_t unit = 8 / type.getElementTypeBitWidth();
    for (int64_t size : type.getShape().drop_front())
      unit /= ShapedType::isStatic(size) ? std::gcd(unit, size) : 1;
    nest.loops[0] = Loop(type.getDimSize(0), unit);
  }
  SmallVector<unsigned> input = {0};
  auto result = llvm::to_vector(llvm::seq<unsigned>(type.getRank()));
  if (packs)
    std::swap(input, result);
  nest.indices = {input};
  for (Value other : op->getOperands().drop_front())
    nest.indices.push_back(other.getType().isIndex() ? SmallVector<unsigned>()
                                                     : result);
  nest.indices.push_back(result);
  return nest;
}

static Nest describe(ChooseParametersOp op) {
  Nest nest;
  nest.indices = {nest.addLoops(op.getInput()), {}, {}};
  for (Loop &loop : nest.loops)
    loop.isReduced = true;
  return nest;
}

static Nest describe(UpdateCacheOp op) {
  Nest nest;
  SmallVector<unsigned> all = nest.addLoops(op.getCache());
  nest.loops[op.getAxis()] = Loop();
  nest.indices = {all, all, {0}, all};
  return nest;
}

/// A window or a diagonal would need its neighbours' elements. Its loops stay
/// whole, and its dimension follows a whole loop of its own.
static Nest describe(ContractOp op) {
  Nest nest;
  for (const Dimension &dimension : getLoopDimensions(op))
    nest.loops.emplace_back(dimension.getSize());
  for (auto [number, loop] : llvm::enumerate(nest.loops))
    loop.isReduced = !op.getAccumulatorMap().isFunctionOfDim(number);

  auto addOperand = [&](AffineMap map) {
    SmallVector<unsigned> &indices = nest.indices.emplace_back();
    for (AffineExpr index : map.getResults()) {
      auto plain = dyn_cast<AffineDimExpr>(index);
      if (plain && !llvm::is_contained(indices, plain.getPosition())) {
        indices.push_back(plain.getPosition());
        continue;
      }
      for (unsigned loop : llvm::seq(map.getNumDims()))
        nest.loops[loop].isSplittable &= !index.isFunctionOfDim(loop);
      indices.push_back(nest.loops.size());
      nest.loops.emplace_back();
    }
  };
  for (const Factor &factor : {op.getLhsFactor(), op.getRhsFactor()}) {
    addOperand(factor.map);
    if (factor.zeroPoint)
      addOperand(factor.zeroPointMap);
  }
  addOperand(op.getAccumulatorMap());
  addOperand(op.getAccumulatorMap());
  return nest;
}

/// A device would not know the positions of its share of the queries.
static Nest describe(AttentionOp op) {
  Nest nest;
  SmallVector<unsigned> all = nest.addLoops(op.getInit());
  bool sharesKeys = op.getKey().getType().getDimSize(1) == 1;
  nest.loops[unsigned(Axis::Head)].unit = sharesKeys ? 1 : op.getGroupSize();
  if (usesPositions(op))
    nest.loops[unsigned(Axis::Query)] = Loop();
  for (ArrayRef<Axis> axes : getAxes(op))
    nest.indices.push_back(
        llvm::map_to_vector(axes, [&](Axis axis) -> unsigned {
          if (axis != Axis::Whole)
            return unsigned(axis == Axis::KeyHead ? Axis::Head : axis);
          nest.loops.emplace_back();
          return nest.loops.size() - 1;
        }));
  nest.indices.push_back(all);
  return nest;
}

static Nest describeAny(Operation *op) {
  return TypeSwitch<Operation *, Nest>(op)
      .Case<QuantizeOp, DequantizeOp, QuantizeIntoOp, DequantizeIntoOp>(
          describeQuantization)
      .Case<PackOp, UnpackOp, PackIntoOp, UnpackIntoOp>(describePacking)
      .Case<ChooseParametersOp, UpdateCacheOp, ContractOp, AttentionOp>(
          [](auto typed) { return describe(typed); });
}

//===----------------------------------------------------------------------===//
// One device's share
//===----------------------------------------------------------------------===//

namespace {
/// How the annotations around an op split its loops.
struct Split {
  GridOp grid;
  /// For each loop, the axes of the grid that share it.
  ShardingArray axes;
};
} // namespace

static bool isPlain(const Sharding &sharding) {
  return sharding.getStaticHaloSizes().empty() &&
         sharding.getStaticShardedDimsOffsets().empty();
}

/// `shardings` are those of the operands, and then of the results.
static FailureOr<Split> findSplit(Operation *op, const Nest &nest,
                                  ArrayRef<Sharding> shardings,
                                  SymbolTableCollection &symbols) {
  Split split{nullptr, ShardingArray(nest.loops.size())};
  llvm::SmallBitVector isKnown(nest.loops.size());
  for (auto [number, sharding] : llvm::enumerate(shardings)) {
    // Nothing annotates a result that is not used.
    if (number >= op->getNumOperands() && op->use_empty())
      break;
    std::string name = number < op->getNumOperands()
                           ? "operand " + std::to_string(number)
                           : "the result";
    if (!isPlain(sharding))
      return op->emitOpError("expected equal shards with no halo for ") << name;
    if (sharding)
      split.grid = getGrid(op, sharding.getGridAttr(), symbols);
    for (auto [dim, loop] : llvm::enumerate(nest.indices[number])) {
      ArrayRef<GridAxis> axes;
      if (dim < sharding.getSplitAxes().size())
        axes = sharding.getSplitAxes()[dim].asArrayRef();
      if (!axes.empty() && !nest.loops[loop].canSplit(
                               collectiveProcessGroupSize(axes, split.grid)))
        return op->emitOpError("cannot be split along dimension ")
               << dim << " of " << name << " into the parts of "
               << sharding.getGridAttr();
      if (isKnown[loop] && axes != ArrayRef(split.axes[loop]))
        return op->emitOpError("expected dimension ")
               << dim << " of " << name << " to be split over the grid axes ["
               << split.axes[loop] << "], as in an earlier operand, but got ["
               << axes << "]";
      isKnown.set(loop);
      split.axes[loop].assign(axes.begin(), axes.end());
    }
  }
  return split;
}

static RankedTensorType getShardType(Value result, ArrayRef<unsigned> indices,
                                     const Split &split) {
  SmallVector<int64_t> shape(getType(result).getShape());
  for (auto [size, loop] : llvm::zip_equal(shape, indices))
    if (!split.axes[loop].empty())
      size = shardDimension(
          size, collectiveProcessGroupSize(split.axes[loop], split.grid));
  return getType(result).clone(shape);
}

using Combine = function_ref<Value(Value, ReductionKind)>;

/// Each device starts from zero, so that the accumulator counts only once.
static Value partitionSum(OpBuilder &builder, ContractOp op,
                          SmallVector<Value> operands, Combine combine) {
  Location loc = op.getLoc();
  Value accumulator = operands.back();
  RankedTensorType type = getType(accumulator);
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(builder, loc, accumulator);
  operands.back() =
      lowering::createZeros(builder, loc, sizes, type.getElementType());
  Value sum = combine(clone(builder, op, type, operands), ReductionKind::Sum);
  return linalg::AddOp::create(builder, loc, ValueRange{accumulator, sum}, sum)
      .getResult(0);
}

static ValueRange partitionRange(OpBuilder &builder, ChooseParametersOp op,
                                 Value input, Combine combine) {
  Location loc = op.getLoc();
  Value zero = lowering::createZeros(builder, loc, {}, builder.getF32Type());
  ResultRange range = lowering::widenRanges(
      builder, loc, input, zero, zero,
      AffineMap::get(getType(input).getRank(), 0, op.getContext()));
  Value low = combine(range[0], ReductionKind::Min);
  return lowering::chooseForRange(builder, op, low,
                                  combine(range[1], ReductionKind::Max));
}

static LogicalResult partitionOp(Operation *op, ArrayRef<Value> operands,
                                 ArrayRef<Sharding> shardings,
                                 IRMapping &mapping,
                                 SymbolTableCollection &symbols,
                                 OpBuilder &builder) {
  Nest nest = describeAny(op);
  FailureOr<Split> split = findSplit(op, nest, shardings, symbols);
  if (failed(split))
    return failure();
  SmallVector<GridAxis> reduced;
  for (auto [loop, axes] : llvm::zip_equal(nest.loops, split->axes))
    if (loop.isReduced)
      llvm::append_range(reduced, axes);
  if (reduced.empty()) {
    Value result = builder.clone(*op, mapping)->getResults().back();
    result.setType(getShardType(result, nest.indices.back(), *split));
    return success();
  }

  auto combine = [&](Value partial, ReductionKind kind) -> Value {
    return AllReduceOp::create(builder, op->getLoc(), partial,
                               split->grid.getSymName(), reduced, kind);
  };
  if (auto contract = dyn_cast<ContractOp>(op))
    mapping.map(
        contract.getResult(),
        partitionSum(builder, contract, llvm::to_vector(operands), combine));
  else
    mapping.map(op->getResults(),
                partitionRange(builder, cast<ChooseParametersOp>(op),
                               operands[0], combine));
  return success();
}

//===----------------------------------------------------------------------===//
// The interface
//===----------------------------------------------------------------------===//

static FailureOr<ShardingOption> chooseOption(Operation *op,
                                              ArrayRef<Sharding> operands,
                                              ArrayRef<Sharding> results) {
  FailureOr<ShardingOption> option =
      shard::detail::defaultGetShardingOption(op, operands, results);
  if (failed(option) || !option->grid)
    return option;
  SymbolTableCollection symbols;
  GridOp grid = getGrid(op, option->grid, symbols);
  for (auto [loop, axes] :
       llvm::zip(describeAny(op).loops, option->shardingArray)) {
    // Upstream lets a replicated operand hide those that come before it.
    option->empty &= axes.empty();
    if (!loop.canSplit(collectiveProcessGroupSize(axes, grid)))
      axes.clear();
  }
  return option;
}

namespace {
template <typename Op>
struct Model final : ShardingInterface::ExternalModel<Model<Op>, Op> {
  SmallVector<IteratorType> getLoopIteratorTypes(Operation *op) const {
    return llvm::map_to_vector(describeAny(op).loops, [](const Loop &loop) {
      return loop.isReduced ? IteratorType::reduction : IteratorType::parallel;
    });
  }
  SmallVector<ReductionKind>
  getReductionLoopIteratorKinds(Operation *op) const {
    return SmallVector<ReductionKind>(
        llvm::count(getLoopIteratorTypes(op), IteratorType::reduction),
        isa<ContractOp>(op) ? ReductionKind::Sum : ReductionKind::Generic);
  }
  SmallVector<AffineMap> getIndexingMaps(Operation *op) const {
    Nest nest = describeAny(op);
    return llvm::map_to_vector(nest.indices, [&](ArrayRef<unsigned> indices) {
      return AffineMap::getMultiDimMapWithTargets(nest.loops.size(), indices,
                                                  op->getContext());
    });
  }
  FailureOr<ShardingOption>
  getShardingOption(Operation *op, ArrayRef<Sharding> operands,
                    ArrayRef<Sharding> results) const {
    return chooseOption(op, operands, results);
  }
  LogicalResult partition(Operation *op, ArrayRef<Value> operands,
                          ArrayRef<Sharding> operandShardings,
                          ArrayRef<Sharding> resultShardings,
                          IRMapping &mapping, SymbolTableCollection &symbols,
                          OpBuilder &builder) const {
    std::vector<Sharding> shardings = operandShardings;
    llvm::append_range(shardings, resultShardings);
    return partitionOp(op, operands, shardings, mapping, symbols, builder);
  }
};
} // namespace

void interfaces::attachSharding(MLIRContext &context) {
  attach<Model, QuantizeOp, DequantizeOp, ChooseParametersOp, PackOp, UnpackOp,
         ContractOp, UpdateCacheOp, AttentionOp, QuantizeIntoOp,
         DequantizeIntoOp, PackIntoOp, UnpackIntoOp>(context);
}
