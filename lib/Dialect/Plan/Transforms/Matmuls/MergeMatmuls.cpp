//===- MergeMatmuls.cpp - Makes one matmul of those that share an input ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/LeastSize.h"
#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/Matmuls/Joiner.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Programs.h"
#include "QDQ/Dialect/QDQ/Attention.h"
#include "QDQ/Target/Costs.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"

namespace qdq {
#define GEN_PASS_DEF_MERGEMATMULSPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

/// Bounds the search among a tensor's readers, and the epilogue that is tried.
constexpr size_t kMaxSiblings = 16, kMaxEpilogue = 16;

namespace {
/// A tensor whose dimension `dim` runs along a matmul's columns.
struct Columns {
  /// The same in the one op that reads the tensor, element by element.
  std::optional<Columns> follow() const;

  Value tensor;
  unsigned dim;
};

/// Matmuls that may become one, in their order.
using Siblings = SmallVector<Operation *>;

struct MergeMatmulsPass : qdq::impl::MergeMatmulsPassBase<MergeMatmulsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

/// Whether a kernel that writes `tensor` could compute `user` on the way.
static bool isEpilogue(Operation *user, Value tensor) {
  return isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp, GenericOp>(user) &&
         user->getBlock() == tensor.getParentBlock() && !isReduction(user) &&
         user->getNumResults() == 1 &&
         getNumElements(user->getResult(0)) == getNumElements(tensor);
}

std::optional<Columns> Columns::follow() const {
  if (!tensor.hasOneUse() || !isEpilogue(*tensor.user_begin(), tensor))
    return std::nullopt;
  OpOperand &use = *tensor.use_begin();
  OpResult next = use.getOwner()->getOpResult(0);
  if (auto op = dyn_cast<tensor::ExpandShapeOp>(use.getOwner()))
    return Columns{
        next, findOuterDim(getShape(next), op.getReassociationIndices()[dim])};
  if (auto op = dyn_cast<tensor::CollapseShapeOp>(use.getOwner())) {
    for (auto [own, group] : llvm::enumerate(op.getReassociationIndices()))
      if (findOuterDim(getShape(tensor), group) == dim)
        return Columns{next, unsigned(own)};
    return std::nullopt;
  }
  auto op = cast<GenericOp>(use.getOwner());
  AffineExpr loop = op.getMatchingIndexingMap(&use).getResult(dim);
  std::optional<unsigned> own =
      op.getIndexingMapMatchingResult(next).getResultPosition(loop);
  if (!own || !isa<AffineDimExpr>(loop))
    return std::nullopt;
  return Columns{next, *own};
}

static Columns getColumns(Operation *matmul) {
  Value result = matmul->getResult(0);
  return {result, unsigned(getShape(result).size() - 1)};
}

/// The activations of a contraction with constant weights that alone vary along
/// the result's last dimension, or null.
static Value findActivations(Operation *op, ConstantSizes &constants) {
  std::optional<Contraction> contraction = Contraction::match(op);
  if (!contraction || getShape(op->getResult(0)).empty() ||
      getNumElements(op->getResult(0)) == 0 || op->use_empty() ||
      ReducedLoops(contraction->op).dims.size() != 1 ||
      constants.isConstant(op->getOperand(0)) ==
          constants.isConstant(op->getOperand(1)))
    return {};
  unsigned number = constants.isConstant(op->getOperand(0));
  SmallVector<AffineMap> maps = contraction->op.getIndexingMapsArray();
  auto loop = dyn_cast<AffineDimExpr>(maps.back().getResults().back());
  return loop && !maps[number].isFunctionOfDim(loop.getPosition())
             ? op->getOperand(number)
             : nullptr;
}

/// Whether `user` is attention, or updates a cache for it. Its kernel computes
/// its own operands.
static bool isPartOfAttention(Operation *user) {
  SmallVector<Operation *> pending = {user};
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val();
    if (isa<AttentionOp>(op))
      return true;
    if (isa<plan::ScatterOp>(op) || isView(op))
      llvm::append_range(pending, op->getUsers());
  }
  return false;
}

/// What follows the `ends` was a part of each matmul's kernel. It cannot be of
/// the merged one, of which it reads only a slice, and may need a launch. For
/// example, the product of a gate and its sibling needs one for both.
static bool isWorthMerging(ArrayRef<Value> ends, bool hasFewRows) {
  DenseSet<Value> leftOver;
  bool computes = false;
  for (Value value : ends) {
    bool needsKernel = false;
    for ([[maybe_unused]] size_t step : llvm::seq(kMaxEpilogue)) {
      if (value.use_empty() ||
          !llvm::all_of(value.getUsers(), [&](Operation *user) {
            return isEpilogue(user, value);
          }))
        break;
      Operation *last = *llvm::max_element(
          value.getUsers(), std::mem_fn(&Operation::isBeforeInBlock));
      needsKernel |= !isView(last);
      value = last->getResult(0);
    }
    if (llvm::any_of(value.getUsers(), isPartOfAttention))
      continue;
    computes |= needsKernel;
    if (needsKernel ||
        llvm::any_of(value.getUsers(),
                     llvm::IsaPred<func::ReturnOp, plan::ScatterOp>))
      leftOver.insert(value);
  }
  size_t launches = 1 + leftOver.size();
  return hasFewRows ? launches <= ends.size()
                    : launches < ends.size() && !computes;
}

/// The results of the matmuls, and then of each op that computes in all of
/// their epilogues.
static SmallVector<std::pair<SmallVector<Value>, unsigned>>
listEnds(const Siblings &siblings) {
  SmallVector<std::pair<SmallVector<Value>, unsigned>> ends;
  auto step = llvm::map_to_vector(siblings, getColumns);
  for ([[maybe_unused]] size_t depth : llvm::seq(kMaxEpilogue)) {
    auto tensors = llvm::map_to_vector(step, std::mem_fn(&Columns::tensor));
    if (DenseSet<Value>(llvm::from_range, tensors).size() != tensors.size())
      break;
    if (!isView(tensors.front().getDefiningOp()))
      ends.emplace_back(tensors, step.front().dim);
    for (Columns &columns : step) {
      std::optional<Columns> next = columns.follow();
      if (!next)
        return ends;
      columns = *next;
      if (columns.dim != step.front().dim)
        return ends;
    }
  }
  return ends;
}

/// x * w1, x * w2 -> slices of x * concat(w1, w2)
///
/// Exact: each result is the same sum as before.
static void merge(const Siblings &siblings, const TargetCosts &costs,
                  ConstantSizes &constants) {
  Extents shape = getShape(siblings.front()->getResult(0));
  bool hasFewRows =
      getLeastNonZero(getProduct(ArrayRef(shape).drop_back())) <= costs.fewRows;
  auto candidates = listEnds(siblings);
  for (const auto &[ends, dim] : llvm::reverse(candidates)) {
    Joiner joiner(siblings, constants, /*spreadsLiterals=*/hasFewRows);
    Value whole = joiner.join(ends, dim);
    if (!whole)
      continue;
    if (!isWorthMerging(ends, hasFewRows))
      return;
    joiner.commit();
    TensorBuilder builder(siblings.front());
    // The readers' kernels do not compute these nodes.
    builder.setLoc(builder.getUnknownLoc());
    Extents offsets(getShape(whole).size());
    for (Value end : ends) {
      end.replaceAllUsesWith(builder.slice(whole, offsets, getShape(end)));
      offsets[dim] += getShape(end)[dim];
    }
    return;
  }
}

/// Merges each set of the `readers` of one tensor whose weights are alike.
static void mergeReaders(Siblings readers, const TargetCosts &costs,
                         ConstantSizes &constants) {
  // So many readers of one row each condition a layer, as on a speaker or a
  // time step. Those layers could share no kernel if each read another slice.
  Value result = readers.front()->getResult(0);
  if (readers.size() > kMaxSiblings &&
      getNumElements(result) == getShape(result).back())
    return;
  while (readers.size() > 1) {
    Operation *first = readers.front();
    Siblings alike = {first}, others;
    for (auto [number, op] : llvm::enumerate(llvm::drop_begin(readers))) {
      bool joins = number + 1 < kMaxSiblings &&
                   Joiner({first, op}, constants)
                       .join({first->getResult(0), op->getResult(0)},
                             getColumns(first).dim);
      (joins ? alike : others).push_back(op);
    }
    if (alike.size() > 1)
      merge(alike, costs, constants);
    readers = std::move(others);
  }
}

void MergeMatmulsPass::runOnOperation() {
  llvm::Expected<TargetCosts> costs = lookUpCosts(target);
  if (!costs) {
    getOperation().emitError(llvm::toString(costs.takeError()));
    return signalPassFailure();
  }
  if (failed(verifyIsPlannable(getOperation())))
    return signalPassFailure();

  // No op moves across a read, which may tell it a size.
  ConstantSizes constants;
  llvm::MapVector<std::pair<Value, Operation *>, Siblings> readers;
  Operation *lastRead = nullptr;
  for (Operation &op : getOperation().getOps()) {
    if (plan::setsSymbols(&op))
      lastRead = &op;
    else if (Value activations = findActivations(&op, constants))
      readers[{activations, lastRead}].push_back(&op);
  }
  for (const Siblings &siblings : llvm::make_second_range(readers))
    mergeReaders(siblings, *costs, constants);

  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(getOperation().front())))
    if (isOpTriviallyDead(&op))
      op.erase();
}
