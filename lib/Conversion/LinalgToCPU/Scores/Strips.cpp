//===- Strips.cpp - Computes attention a strip of queries at a time -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Scores/Strips.h"

#include "Analysis/OpSemantics.h"
#include "Conversion/LinalgToCPU/Scores/Masks.h"
#include "Dialect/Plan/Transforms/Programs/Captures.h"
#include "Dialect/Plan/Transforms/Programs/CarriedUpdates.h"
#include "QDQ/Dialect/Plan/Programs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

/// A strip's scores then stay in the L3 cache, unless that would leave too few
/// queries to repay reading all the keys.
constexpr int64_t kScoresPerStrip = 1 << 21, kMinQueriesPerStrip = 48;
/// Bounds the search from each matmul.
constexpr size_t kMaxOps = 256;

namespace {
/// The ops from a matmul of queries and keys to those that sum over the keys.
class Chain {
public:
  Chain(const Matmul &scores, unsigned queryDim);

  /// Whether each query goes through the chain by itself.
  LogicalResult analyze();
  void moveIntoLoop(SymbolTable &symbols);

private:
  LogicalResult collectOps();
  LogicalResult followQueries(Operation *op);
  LogicalResult findResults();

  Value takeStrip(TensorBuilder &builder, Value tensor, unsigned dim);
  void cloneForStrip(TensorBuilder &builder, Operation *op);
  func::FuncOp createBody(SmallVectorImpl<Value> &inputs);

  Matmul scores;
  unsigned queryDim;
  Pairs pairs;
  /// In the order of their block.
  SetVector<Operation *> ops;
  /// The dimension of the queries in each of their results, and in each operand
  /// that has them.
  DenseMap<Value, unsigned> dims;
  DenseMap<OpOperand *, unsigned> operandDims;
  /// What the rest of the function reads.
  SmallVector<Value> results;
  /// The ops that depend on those, but come before the chain's last.
  SetVector<Operation *> early;

  /// The first query of the loop's strip, and how many it has.
  Extent offset, size;
  IRMapping strips;
};
} // namespace

Chain::Chain(const Matmul &scores, unsigned queryDim)
    : scores(scores), queryDim(queryDim),
      pairs(queryDim == 1 ? Pairs{scores.m, scores.n}
                          : Pairs{scores.n, scores.m}) {}

//===----------------------------------------------------------------------===//
// Analysis
//===----------------------------------------------------------------------===//

/// The elementwise op that takes the result of `sum` to bytes, if there is one.
/// In the loop, it stays the epilogue of that matmul.
static Operation *findRequantization(Operation *sum) {
  constexpr int kMaxSteps = 8;
  Operation *op = sum;
  for (int step = 0; step < kMaxSteps && op->hasOneUse(); ++step) {
    op = *op->user_begin();
    if (op->getBlock() != sum->getBlock() || isReduction(op) ||
        !isa<linalg::GenericOp, tensor::ExpandShapeOp>(op) ||
        getNumElements(op->getResult(0)) != getNumElements(sum->getResult(0)))
      return nullptr;
    if (getElementTypeOrSelf(op->getResult(0)).isInteger(8))
      return op;
  }
  return nullptr;
}

/// Takes the ops that read a tensor of scores, and those between them, such as
/// the logarithm of a row's sum.
LogicalResult Chain::collectOps() {
  SetVector<Operation *> readers;
  readers.insert(scores.op);
  for (size_t next = 0; next < readers.size(); ++next) {
    Operation *op = readers[next];
    if (next == kMaxOps || op->getBlock() != scores.op->getBlock())
      return failure();
    if (next == 0 || !(isReduction(op) || Matmul::match(op)))
      readers.insert_range(op->getUsers());
  }
  for (Operation *op : llvm::to_vector(llvm::drop_begin(readers)))
    if (Operation *end = Matmul::match(op) ? findRequantization(op) : nullptr)
      readers.insert(end);
  Operation *last =
      *llvm::max_element(readers, [](Operation *lhs, Operation *rhs) {
        return lhs->isBeforeInBlock(rhs);
      });

  auto span = llvm::make_pointer_range(llvm::make_range(
      scores.op->getIterator(), std::next(last->getIterator())));
  SetVector<Operation *> dependent;
  auto isDependent = [&](Value value) {
    return dependent.contains(value.getDefiningOp());
  };
  for (Operation *op : span)
    if (readers.contains(op) || llvm::any_of(op->getOperands(), isDependent) ||
        llvm::any_of(getSources(op), isDependent))
      dependent.insert(op);
  for (Operation *op : llvm::reverse(dependent))
    for (Value source : getSources(op))
      if (readers.contains(op) && isDependent(source))
        readers.insert(source.getDefiningOp());
  for (Operation *op : dependent)
    (readers.contains(op) ? ops : early).insert(op);
  // They all move, so none may have to precede an update or a read of a size.
  return success(llvm::all_of(dependent, [](Operation *op) {
    return isView(op) ? !plan::isStored(op)
                      : isa<linalg::GenericOp, tensor::ConcatOp>(op);
  }));
}

/// The dimension of `result` that is dimension `dim` of a reshape's `source`.
static std::optional<unsigned>
findReshaped(ArrayRef<Extent> source, ArrayRef<Extent> result, unsigned dim) {
  for (unsigned own : llvm::seq(result.size()))
    if (result[own] == source[dim] && getProduct(result.take_front(own)) ==
                                          getProduct(source.take_front(dim)))
      return own;
  return std::nullopt;
}

/// The same for a concatenation, or a view that is no generic.
static std::optional<unsigned> findInResult(Operation *op, unsigned dim) {
  if (auto concat = dyn_cast<tensor::ConcatOp>(op))
    return concat.getDim() != dim ? std::optional(dim) : std::nullopt;
  Extents source = getShape(op->getOperand(0)),
          result = getShape(op->getResult(0));
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    return findReshaped(source, result, dim);
  IndexSpace space;
  Indices at = space.addVariables(result);
  bool isKept = source.size() == result.size() && source[dim] == result[dim] &&
                getSourceIndices(op, at)[dim] == at[dim];
  return isKept ? std::optional(dim) : std::nullopt;
}

LogicalResult Chain::followQueries(Operation *op) {
  auto *known = llvm::find_if(op->getOpOperands(), [&](OpOperand &operand) {
    return dims.contains(operand.get());
  });
  bool isFirst = op == scores.op;
  if (!isFirst && known == op->getOpOperands().end())
    return failure();

  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    AffineExpr loop = isFirst ? getAffineDimExpr(queryDim, op->getContext())
                              : generic.getMatchingIndexingMap(known).getResult(
                                    dims.at(known->get()));
    if (!isa<AffineDimExpr>(loop))
      return failure();
    for (OpOperand &operand : op->getOpOperands()) {
      AffineMap map = generic.getMatchingIndexingMap(&operand);
      std::optional<unsigned> dim = map.getResultPosition(loop);
      if ((dim ? map.dropResult(*dim) : map)
              .isFunctionOfDim(cast<AffineDimExpr>(loop).getPosition()) ||
          (!dim && generic.isDpsInit(&operand)))
        return failure();
      if (dim)
        operandDims[&operand] = *dim;
    }
    for (OpResult result : op->getResults())
      dims[result] =
          operandDims.at(generic.getDpsInitOperand(result.getResultNumber()));
  } else {
    unsigned dim = dims.at(known->get());
    std::optional<unsigned> own = findInResult(op, dim);
    if (!own)
      return failure();
    dims[op->getResult(0)] = *own;
    for (OpOperand &operand : op->getOpOperands())
      if (isa<ShapedType>(operand.get().getType()))
        operandDims[&operand] = dim;
  }

  // A gather from the chain, or another dimension of it, would mix the queries.
  bool isMixed = false;
  op->walk([&](Operation *user) {
    for (OpOperand &operand : user->getOpOperands())
      if (auto dim = dims.find(operand.get()); dim != dims.end())
        isMixed |= !operandDims.contains(&operand) ||
                   operandDims.at(&operand) != dim->second;
  });
  return failure(isMixed);
}

LogicalResult Chain::findResults() {
  auto isOutside = [&](Operation *user) { return !ops.contains(user); };
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), isOutside))
        results.push_back(result);
  auto canBeScattered = [](Value result) {
    return plan::getStorageBits(result.getType()) >= 8;
  };
  return success(!results.empty() && llvm::all_of(results, canBeScattered));
}

LogicalResult Chain::analyze() {
  return success(
      pairs.areMany(scores.batch) && succeeded(collectOps()) &&
      llvm::all_of(
          ops, [&](Operation *op) { return succeeded(followQueries(op)); }) &&
      succeeded(findResults()));
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

Value Chain::takeStrip(TensorBuilder &builder, Value tensor, unsigned dim) {
  if (dims.contains(tensor))
    return strips.lookup(tensor);
  Extents shape = getShape(tensor), offsets(shape.size());
  shape[dim] = size;
  offsets[dim] = offset;
  // A matmul or a reduction must be seen to start from a constant.
  Type type = getElementTypeOrSelf(tensor);
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return builder.empty(shape, type);
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return linalg::FillOp::create(builder, fill.value(),
                                  builder.empty(shape, type))
        .getResult(0);
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return builder.splat(shape, splat.getSplatValue<TypedAttr>());
  return recomputeMask(builder, builder.slice(tensor, offsets, shape), pairs);
}

void Chain::cloneForStrip(TensorBuilder &builder, Operation *op) {
  builder.setLoc(op->getLoc());
  SmallVector<Value> operands = op->getOperands();
  for (OpOperand &operand : op->getOpOperands())
    if (auto dim = operandDims.find(&operand); dim != operandDims.end())
      operands[operand.getOperandNumber()] =
          takeStrip(builder, operand.get(), dim->second);
  auto getStripType = [&](Value result) {
    Extents shape = getShape(result);
    shape[dims.at(result)] = size;
    return plan::getTensorType(shape, getElementTypeOrSelf(result));
  };
  RankedTensorType type = getStripType(op->getResult(0));
  auto createSizes = [&](ArrayRef<Extent> sizes) {
    return plan::createSizes(builder, op->getLoc(), sizes);
  };

  // These two repeat their result's shape among their operands.
  Operation *clone = nullptr;
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    clone = tensor::ExpandShapeOp::create(builder, type, operands[0],
                                          expand.getReassociationIndices(),
                                          createSizes(plan::getExtents(type)));
  } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    clone = tensor::ExtractSliceOp::create(
        builder, type, operands[0], slice.getMixedOffsets(),
        createSizes(plan::getExtents(type)), slice.getMixedStrides());
  } else {
    Value first = getValueOrCreateConstantIndexOp(builder, op->getLoc(),
                                                  createSizes(offset).front());
    clone = builder.clone(*op);
    clone->setOperands(operands);
    for (OpResult result : clone->getResults())
      result.setType(getStripType(op->getResult(result.getResultNumber())));
    if (auto generic = dyn_cast<linalg::GenericOp>(clone)) {
      AffineMap map =
          generic.getIndexingMapMatchingResult(clone->getOpResult(0));
      unsigned loop = map.getDimPosition(dims.at(op->getResult(0)));
      for (auto index : generic.getBody()->getOps<linalg::IndexOp>()) {
        if (index.getDim() != loop)
          continue;
        OpBuilder after(index->getNextNode());
        auto sum = arith::AddIOp::create(after, index.getLoc(), index, first);
        index.getResult().replaceAllUsesExcept(sum, sum);
      }
    }
  }
  strips.map(op->getResults(), clone->getResults());
}

static void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

/// The function takes the `results` so far and then `inputs`, which this fills.
func::FuncOp Chain::createBody(SmallVectorImpl<Value> &inputs) {
  // In a region, the ops show what they need from around them.
  TensorBuilder builder(ops.back());
  TypeRange resultTypes = ValueRange(results).getTypes();
  auto scope = scf::ExecuteRegionOp::create(builder, TypeRange());
  Block *block = builder.createBlock(&scope.getRegion());
  for (Operation *op : ops)
    cloneForStrip(builder, op);
  scf::YieldOp::create(builder, llvm::map_to_vector(results, [&](Value result) {
                         return strips.lookup(result);
                       }));
  eraseDeadOps(*block);
  ConstantSizes constants;
  Captures captures(scope.getRegion(), constants);
  llvm::append_range(inputs, captures.inputs);

  SmallVector<Type> types(resultTypes);
  llvm::append_range(types, ValueRange(inputs).getTypes());
  auto body = func::FuncOp::create(scores.op.getLoc(), "strip",
                                   builder.getFunctionType(types, resultTypes));
  body.setPrivate();
  builder.setInsertionPointToStart(body.addEntryBlock());
  IRMapping mapping;
  mapping.map(inputs, body.getArguments().drop_front(results.size()));
  for (Operation *op : captures.copied)
    builder.clone(*op, mapping);
  for (Operation &op : block->without_terminator())
    builder.clone(op, mapping);

  SmallVector<Value> updated;
  for (auto [result, carried] : llvm::zip(results, body.getArguments())) {
    Value strip = mapping.lookup(strips.lookup(result));
    Extents shape = getShape(strip), offsets(shape.size());
    offsets[dims.at(result)] = offset;
    updated.push_back(tensor::InsertSliceOp::create(
        builder, strip, carried,
        plan::createSizes(builder, builder.getLoc(), offsets),
        plan::createSizes(builder, builder.getLoc(), shape),
        SmallVector<OpFoldResult>(shape.size(), builder.getIndexAttr(1))));
  }
  Operation *terminator = func::ReturnOp::create(builder, updated);
  for (auto [slice, carried] : llvm::zip(updated, body.getArguments()))
    scatterSlice(slice.getDefiningOp<tensor::InsertSliceOp>(), carried,
                 /*isPlacedByData=*/true);
  body.setType(builder.getFunctionType(types, terminator->getOperandTypes()));
  scope.erase();
  return body;
}

void Chain::moveIntoLoop(SymbolTable &symbols) {
  Extent count = divideCeil(
      pairs.queries, maximum(kScoresPerStrip / (scores.batch * pairs.keys),
                             kMinQueriesPerStrip));
  // All loops have the same counter, so that layers can share their kernels.
  auto getCounter = [](int64_t max) {
    return Extent::getSymbol("%strip", 0, max);
  };
  // The last strip moves back to overlap the one before.
  size = minimum(divideCeil(pairs.queries, maximum(count, 1)), pairs.queries);
  offset =
      minimum(getCounter(Extent::kMaxSymbol - 1) * size, pairs.queries - size);

  SmallVector<Value> inputs;
  func::FuncOp body = createBody(inputs);
  symbols.insert(body);
  TensorBuilder builder(ops.back());
  builder.setLoc(scores.op.getLoc());
  auto operands = llvm::map_to_vector(results, [&](Value result) {
    return builder.zeros(getShape(result), getElementTypeOrSelf(result));
  });
  operands.append(inputs);
  auto toAttr = [&](const Extent &extent) {
    return plan::getSizeAttr(builder.getContext(), extent);
  };
  auto loop = plan::LoopOp::create(builder, ValueRange(results).getTypes(),
                                   toAttr(getCounter(Extent::kMaxSymbol)),
                                   toAttr(count), FlatSymbolRefAttr::get(body),
                                   operands, /*destinations=*/ValueRange(),
                                   /*frame=*/toAttr(0), /*measures=*/nullptr);
  for (Operation *op : early)
    op->moveBefore(ops.back());
  for (auto [result, own] : llvm::zip_equal(results, loop.getResults()))
    result.replaceAllUsesWith(own);
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

LogicalResult qdq::computeInStrips(const Matmul &scores, SymbolTable &symbols) {
  // The queries are the rows of the scores, or else their columns.
  for (unsigned queryDim : {1, 2}) {
    if (Chain chain(scores, queryDim); succeeded(chain.analyze())) {
      chain.moveIntoLoop(symbols);
      return success();
    }
  }
  return failure();
}
