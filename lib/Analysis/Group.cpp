//===- Group.cpp - What one kernel computes and reads ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Group.h"

#include "Analysis/Matmul.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/QDQ/Attention.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

/// Bounds a kernel's code, its compile time and its arguments.
constexpr size_t kMaxAccesses = 256;
constexpr size_t kMaxLeaves = 32;
/// One workgroup handles a whole row, so longer ones need many rows.
constexpr int64_t kMaxLoneRowLength = 1 << 15;
constexpr int64_t kManyRows = 64;

//===----------------------------------------------------------------------===//
// ElementRead
//===----------------------------------------------------------------------===//

SmallVector<const Atom *> ElementRead::getVariables() const {
  SetVector<const Atom *, SmallVector<const Atom *>> variables;
  for (const Index &index : at)
    index.forEachVariable([&](const Atom *atom) { variables.insert(atom); });
  return variables.takeVector();
}

/// The variables of `access.loops` that the accessed element depends on.
static SmallVector<const Atom *> getDecidingLoops(const ElementRead &access) {
  SmallVector<const Atom *> loops;
  for (const Index &loop : access.loops)
    if (const Atom *variable = getVariable(loop))
      loops.push_back(variable);
  SmallVector<const Atom *> variables = access.getVariables();
  // An index that the data chooses may depend on every loop.
  bool isGathered = llvm::any_of(variables, [&](const Atom *variable) {
    return !llvm::is_contained(loops, variable);
  });
  return isGathered ? loops : variables;
}

bool ElementRead::isBroadcast() const {
  auto isVariable = [](const Index &loop) { return !loop.isConstant(); };
  return getDecidingLoops(*this).size() <
         size_t(llvm::count_if(loops, isVariable));
}

double ElementRead::getCount() const {
  double count = 1;
  for (const Atom *loop : getDecidingLoops(*this))
    count *= double(loop->extent.estimate());
  return count;
}

//===----------------------------------------------------------------------===//
// Following the accesses
//===----------------------------------------------------------------------===//

Group::Group(IndexSpace &space, Value root,
             function_ref<bool(Value)> isInMemory)
    : space(space), isInMemory(isInMemory) {
  ElementRead access{root, space.addVariables(getShape(root))};
  access.loops = access.at;
  visit(access);

  auto isLeaf = [](const auto &entry) { return entry.second.front()->isLeaf; };
  fusible = accesses.size() <= kMaxAccesses &&
            size_t(llvm::count_if(byValue, isLeaf)) <= kMaxLeaves;
  findMatmul();
  findRows();
  if (plan::getStorageBits(root.getType()) < 8) {
    fusible &= !sharesReductions;
    rowReductions.clear();
    sharesReductions = false;
  }
}

Indices Group::locate(const ElementRead &access, ArrayRef<Index> at) const {
  Indices located = access.at;
  for (auto [variable, index] : llvm::zip_equal(getRootIndices(), at))
    for (Index &own : located)
      own = own.substitute(getVariable(variable), index);
  return located;
}

/// Whether each iteration reads its own element of an operand, and all are
/// read.
static bool readsInPlace(GenericOp op, OpOperand &operand) {
  return selectsLoops(op.getMatchingIndexingMap(&operand)) &&
         getNumElements(operand.get()) == getNumElements(op.getResult(0));
}

/// Where `extract` reads in the iteration `loops`. An index that the data
/// chooses is a new variable.
static Indices getExtractedIndices(IndexSpace &space, tensor::ExtractOp extract,
                                   ArrayRef<Index> loops) {
  Indices at;
  for (auto [index, extent] :
       llvm::zip_equal(extract.getIndices(), getShape(extract.getTensor()))) {
    std::optional<Index> symbolic = getSymbolicValue(index, loops);
    at.push_back(symbolic ? *symbolic : space.addVariable(extent));
  }
  return at;
}

void Group::visit(ElementRead access) {
  Operation *op = access.value.getDefiningOp();
  if (getNumElements(access.value) == 0 ||
      isa_and_present<arith::ConstantOp, tensor::EmptyOp>(op))
    return;
  auto isSame = [&](const ElementRead *other) {
    return other->at == access.at && other->part == access.part &&
           other->isAligned == access.isAligned && other->loops == access.loops;
  };
  if (llvm::any_of(byValue[access.value], isSame))
    return;
  access.isLeaf = !op || isa<plan::ScatterOp>(op) ||
                  (!accesses.empty() && isInMemory(access.value));
  byValue[access.value].push_back(&accesses.emplace_back(access));
  if (access.isLeaf)
    return;

  auto read = [&](Value source, ArrayRef<Index> at, bool isAligned = false) {
    ElementRead next = access;
    next.value = source;
    next.at.assign(at);
    next.isAligned &= isAligned;
    visit(next);
  };
  // An irregular op reads each operand in loops of its own.
  if (irregular::isIrregular(op)) {
    for (Value operand : op->getOperands()) {
      access.loops = space.addVariables(getShape(operand));
      read(operand, access.loops);
    }
    return;
  }
  TypeSwitch<Operation *>(op)
      .Case([&](GenericOp) { visitGeneric(access); })
      .Case([&](AttentionOp) { visitAttention(access); })
      .Case([&](linalg::FillOp fill) { read(fill.value(), {}); })
      .Case([&](tensor::ConcatOp concat) {
        Indices at = access.at;
        Index &position = at[concat.getDim()];
        for (Value input : concat.getInputs()) {
          Extent size = getShape(input)[concat.getDim()];
          Indices own = at;
          if (size == 1)
            own[concat.getDim()] = 0;
          if (!isAtMost(size, position.getMin()) &&
              !isLess(position.getMax(), 0))
            read(input, own);
          position = position - size;
        }
      })
      .Case([&](tensor::PadOp pad) {
        read(pad.getSource(), getSourceIndices(pad, access.at));
        read(pad.getConstantPaddingValue(), {});
      })
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
            tensor::ExtractSliceOp>([&](Operation *view) {
        read(view->getOperand(0), getSourceIndices(view, access.at),
             /*isAligned=*/!isa<tensor::ExtractSliceOp>(view));
      })
      .Case<plan::DequantizeOp, plan::MaterializeOp, plan::StageOp>(
          [&](Operation *elementwise) {
            for (Value operand : elementwise->getOperands())
              read(operand, access.at, /*isAligned=*/true);
          })
      .Case([&](tensor::ExtractOp extract) {
        read(extract.getTensor(), getExtractedIndices(space, extract, {}));
        for (Value index : extract.getIndices())
          read(index, {});
      })
      .Default([&](Operation *scalar) {
        for (Value operand : scalar->getOperands())
          read(operand, {});
      });
}

void Group::visitGeneric(const ElementRead &access) {
  auto result = cast<OpResult>(access.value);
  auto op = cast<GenericOp>(result.getOwner());
  ElementRead inner = access;
  Indices reduced;
  if (ReducedLoops loops(op); !loops.dims.empty() || isScheduledMatmul(op)) {
    auto [entry, isNew] =
        reducedIndices.try_emplace({result.getAsOpaquePointer(), access.at});
    if (isNew)
      entry->second = space.addVariables(loops.extents);
    reduced = entry->second;
    // The reduction runs once for all the iterations that share its result.
    inner.loops.clear();
    for (const Atom *loop : getDecidingLoops(access))
      inner.loops.push_back(Index(loop));
    inner.loops.append(reduced);
    inner.isInReduction = true;
    inner.isAligned = false;
  }
  Indices loops = getLoopIndices(result, access.at, reduced);

  auto read = [&](Value source, Indices at, bool isAligned = false) {
    ElementRead next = inner;
    next.value = source;
    next.at = std::move(at);
    next.isAligned &= isAligned;
    visit(next);
  };
  for (OpOperand &operand : op->getOpOperands()) {
    if (isScheduledMatmul(op))
      inner.part = operand.getOperandNumber() % 2 == 0
                       ? ElementRead::Part::MatmulLhs
                       : ElementRead::Part::MatmulRhs;
    if (op.payloadUsesValueFromOperand(&operand))
      read(operand.get(), applyMap(op.getMatchingIndexingMap(&operand), loops),
           readsInPlace(op, operand));
  }

  for (Operation &scalar : *op.getBody()) {
    for (Value operand : scalar.getOperands())
      if (operand.getParentBlock() != op.getBody() &&
          !isa<ShapedType>(operand.getType()))
        read(operand, {});
    if (auto extract = dyn_cast<tensor::ExtractOp>(scalar))
      read(extract.getTensor(), getExtractedIndices(space, extract, loops));
  }
}

void Group::visitAttention(const ElementRead &access) {
  using Part = ElementRead::Part;
  auto op = access.value.getDefiningOp<AttentionOp>();
  // Each operand is read in loops of its own, whatever the root's are.
  auto read = [&](Value operand, Part part) {
    if (!operand)
      return;
    ElementRead next{operand, space.addVariables(getShape(operand)), part,
                     /*isAligned=*/false};
    next.loops = next.at;
    next.isInReduction = true;
    visit(next);
  };
  read(op.getQuery(), Part::Query);
  read(op.getKey(), Part::KeyOrValue);
  read(op.getValue(), Part::KeyOrValue);
  for (Value input : op.getInputs())
    read(input, Part::Score);
  read(op.getLengths(), Part::Query);
  read(op.getStarts(), Part::Query);
  read(op.getSinks(), Part::Query);
}

//===----------------------------------------------------------------------===//
// Matmuls
//===----------------------------------------------------------------------===//

/// Undoes an aligned read: where `source[at]` ends up in the result of `user`.
static Indices mapForward(OpResult user, Value source, ArrayRef<Index> at) {
  if (isa<plan::DequantizeOp, plan::MaterializeOp, plan::StageOp>(
          user.getOwner()))
    return Indices(at);
  auto op = dyn_cast<GenericOp>(user.getOwner());
  if (!op)
    return delinearize(linearize(at, getShape(source)), getShape(user));
  OpOperand *operand =
      llvm::find_if(op->getOpOperands(), [&](OpOperand &operand) {
        return operand.get() == source && readsInPlace(op, operand);
      });
  return applyMap(op.getIndexingMapMatchingResult(user),
                  invertMap(op.getMatchingIndexingMap(operand), at));
}

Indices Group::mapMatmulToRoot(ArrayRef<Index> at) const {
  Indices indices(at);
  for (Value value = matmul->value; value != getRoot();) {
    auto user = llvm::find_if(accesses, [&](const ElementRead &access) {
      return !access.isLeaf && access.isAligned &&
             llvm::is_contained(getSources(access.value.getDefiningOp()),
                                value);
    });
    indices = mapForward(cast<OpResult>(user->value), value, indices);
    value = user->value;
  }
  return indices;
}

void Group::findMatmul() {
  bool hasReduction = false;
  Operation *irregularRoot = irregular::findUnderReshapes(getRoot());
  for (const ElementRead &access : accesses) {
    Operation *op = access.value.getDefiningOp();
    if (access.isLeaf)
      continue;
    // An irregular op writes its result itself, and takes in only the ops that
    // compute each element alone.
    if (irregular::isIrregular(op))
      fusible &= op == irregularRoot;
    else if (irregularRoot)
      fusible &=
          !isReduction(op) && !isScheduledMatmul(op) && !isa<AttentionOp>(op);
    if (isScheduledMatmul(op) || isa<AttentionOp>(op)) {
      // The accumulators hold each element once, so there can be one access.
      matmulIsFusible &= !matmul && access.isAligned;
      matmul = matmul ? matmul : &access;
      isAttention = isa<AttentionOp>(matmul->value.getDefiningOp());
      continue;
    }
    hasReduction |= isReduction(op) && !isUniformReduction(access);
    // A load behind a branch cannot be issued a tile ahead.
    fusible &= access.part == ElementRead::Part::Result ||
               access.part == ElementRead::Part::Query ||
               !isa<tensor::ConcatOp>(op);
  }
  // Only the pointwise schedule gives each thread whole bytes.
  matmulIsFusible &= plan::getStorageBits(getRoot().getType()) >= 8;
  fusible &= !matmul || (matmulIsFusible && !hasReduction);
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

Extents Group::getPartialShape(bool ofRows) const {
  Extents shape = getShape(getRoot());
  for (auto [dim, size] : llvm::enumerate(shape))
    if (rowDims[dim] != ofRows)
      size = 1;
  return shape;
}

bool Group::isUniformReduction(const ElementRead &access) const {
  auto op = access.value.getDefiningOp<GenericOp>();
  auto readsMemory = [&](Value input) {
    while (input.getDefiningOp() && !isInMemory(input) &&
           isView(input.getDefiningOp()))
      input = input.getDefiningOp()->getOperand(0);
    return isInMemory(input);
  };
  Extent length = ReducedLoops(op).getTripCount();
  return getNumElements(access.value) == 1 &&
         !isAtMost(getNumElements(getRoot()), 1) && length.isNumber() &&
         length != 0 && isAtMost(length, kMaxUniformLength) &&
         getCombiner(op) && getElementTypeOrSelf(access.value).isIntOrFloat() &&
         plan::getStorageBits(access.value.getType()) >= 8 &&
         llvm::all_of(op.getDpsInputs(), readsMemory) &&
         op.getDpsInits()[0].getDefiningOp() &&
         isa<arith::ConstantOp, linalg::FillOp>(
             op.getDpsInits()[0].getDefiningOp());
}

void Group::findRows() {
  ArrayRef<Index> rootIndices = getRootIndices();
  SmallVector<const ElementRead *> reductions;
  for (const ElementRead &access : accesses) {
    Operation *op = access.value.getDefiningOp();
    if (access.isLeaf || !isReduction(op) || isScheduledMatmul(op))
      continue;
    if (!isUniformReduction(access))
      reductions.push_back(&access);
    else if (&access == byValue[access.value].front())
      uniformReductions.push_back(&access);
  }

  // The dimensions that a reduction's result depends on, if only those.
  auto getDims =
      [&](const ElementRead *access) -> std::optional<llvm::SmallBitVector> {
    llvm::SmallBitVector dims(rootIndices.size());
    for (const Atom *variable : access->getVariables()) {
      const Index *dim = llvm::find(rootIndices, Index(variable));
      if (dim == rootIndices.end())
        return std::nullopt;
      dims.set(dim - rootIndices.begin());
    }
    return dims;
  };
  rowDims.resize(rootIndices.size());
  for (auto [dim, index] : llvm::enumerate(rootIndices))
    rowDims[dim] = !index.isConstant();
  for (const ElementRead *access : reductions)
    if (std::optional<llvm::SmallBitVector> dims = getDims(access))
      rowDims &= *dims;

  Extent rows = getProduct(getRowShape());
  int64_t rowLength = getProduct(getColumnShape()).estimate();

  for (const ElementRead *access : reductions) {
    auto op = access->value.getDefiningOp<GenericOp>();
    ArrayRef<const ElementRead *> uses = byValue[access->value];
    bool isOncePerRow =
        getCombiner(op) && !getElementTypeOrSelf(access->value).isIndex() &&
        ReducedLoops(op).getTripCount() != 0 &&
        plan::getStorageBits(access->value.getType()) >= 8 &&
        getDims(access) == rowDims &&
        rows.estimate() <= getNumElements(access->value).estimate() &&
        llvm::all_of(uses, [&](auto *use) { return use->at == access->at; });
    bool isShared = access->isBroadcast();
    if (!isOncePerRow) {
      fusible &= !isShared && !access->isInReduction;
      continue;
    }
    if (access == uses.front())
      rowReductions.push_back(access);
    sharesReductions |= isShared;
    // A symbolic length has few divisors and so is cut into few parts, which
    // would be no more in a kernel of their own.
    Extent trips = ReducedLoops(op).getTripCount();
    int64_t length =
        std::max(rowLength, trips.isNumber() ? trips.getNumber() : 0);
    fusible &= !isShared || length <= kMaxLoneRowLength ||
               rows.estimate() >= kManyRows;
  }
  llvm::sort(rowReductions, [](const ElementRead *lhs, const ElementRead *rhs) {
    return lhs->value.getDefiningOp()->isBeforeInBlock(
        rhs->value.getDefiningOp());
  });
}
