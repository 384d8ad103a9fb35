//===- KernelBuilder.cpp - Emits a kernel's indices, vectors and accesses -===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emit/KernelBuilder.h"

#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <numeric>

using namespace mlir;
using namespace qdq;

constexpr int64_t kWordBits = 32;

int64_t qdq::getWidth(Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  return type ? type.getNumElements() : 1;
}

Type qdq::getVectorType(Type elementType, int64_t width) {
  return width == 1 ? elementType : VectorType::get({width}, elementType);
}

static bool isUniform(const Index &index) {
  return llvm::all_of(index.getTerms(), [](const Index::Term &term) {
    return term.atom->isUniform;
  });
}

bool KernelBuilder::isInScope(Value value) const {
  return value.getParentRegion()->isAncestor(getInsertionBlock()->getParent());
}

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

Value KernelBuilder::getConstant(int64_t value) {
  APInt bits = APInt(64, value, /*isSigned=*/true).trunc(indexType.getWidth());
  return arith::ConstantOp::create(*this, getIntegerAttr(indexType, bits));
}

Value KernelBuilder::addSizeArgument() {
  auto function = cast<FunctionOpInterface>(getInsertionBlock()->getParentOp());
  unsigned number = function.getNumArguments();
  (void)function.insertArgument(number, indexType, /*argAttrs=*/nullptr,
                                getLoc());
  return function.getArgument(number);
}

/// The host computes each factor, so a kernel only adds and multiplies sizes.
Value KernelBuilder::materializeSize(const Extent &extent) {
  if (extent.isNumber())
    return getConstant(extent.getNumber());
  if (auto known = sizeValues.find(extent); known != sizeValues.end())
    return known->second;

  Value value;
  InsertionGuard guard(*this);
  // Before the statement that asks, and so after all that earlier ones made.
  while (!isa<FunctionOpInterface>(getInsertionBlock()->getParentOp()))
    setInsertionPoint(getInsertionBlock()->getParentOp());
  if (extent.getSoleFactor()) {
    sizes.push_back(extent);
    return sizeValues[extent] = addSizeArgument();
  }
  value = getConstant(extent.getOffset());
  for (const Extent::Term &term : extent.getTerms()) {
    Value product = getConstant(term.coefficient);
    for (const Extent::FactorRef &factor : term.factors)
      product = createOrFold<arith::MulIOp>(
          materializeSize(Extent::get(factor)), product);
    value = createOrFold<arith::AddIOp>(product, value);
  }
  return sizeValues[extent] = value;
}

/// A GPU has no instruction for this. With `x` below 2^31, the high word of
/// `2 * x * floor((2^31 - 1) / d)` is `x / d` or one less.
Value KernelBuilder::divideBySize(Value dividend, const Extent &divisor) {
  auto get = [&](const Extent &extent) {
    return splat(materializeSize(extent), getWidth(dividend));
  };
  if (!hasNarrowIndices())
    return arith::DivUIOp::create(*this, dividend, get(maximum(divisor, 1)));
  Value doubled = arith::AddIOp::create(*this, dividend, dividend);
  Value guess =
      arith::MulUIExtendedOp::create(*this, doubled, get(INT32_MAX / divisor))
          .getHigh();
  Value rest = arith::SubIOp::create(
      *this, dividend, arith::MulIOp::create(*this, guess, get(divisor)));
  Value isShort = arith::CmpIOp::create(*this, arith::CmpIPredicate::uge, rest,
                                        get(divisor));
  return arith::AddIOp::create(
      *this, guess, arith::ExtUIOp::create(*this, guess.getType(), isShort));
}

Index KernelBuilder::assumeBelow(const Index &index, const Extent &extent) {
  return index.isBelow(extent)
             ? index
             : addVariable(materialize(index), extent, isUniform(index));
}

Index KernelBuilder::addVariable(Value value, const Extent &extent,
                                 bool isUniform) {
  if (value.getType().isIndex())
    value = arith::IndexCastUIOp::create(*this, indexType, value);
  else if (value.getType() != indexType)
    value = arith::ExtUIOp::create(*this, indexType, value);
  return space.addVariable(extent, value, isUniform);
}

Value KernelBuilder::materialize(const Atom *atom) {
  if (atom->kind == Atom::Kind::Variable)
    return atom->value;
  if (atom->kind == Atom::Kind::Lane) {
    auto steps =
        llvm::map_to_vector(llvm::seq(atom->getWidth()), [&](int64_t i) {
          return APInt(indexType.getWidth(), i);
        });
    return arith::ConstantOp::create(
        *this, DenseElementsAttr::get(
                   VectorType::get({atom->getWidth()}, indexType), steps));
  }
  Value dividend = materialize(atom->dividend);
  Value divisor = splat(materializeSize(atom->divisor), getWidth(dividend));
  if (!atom->divisor.isNumber()) {
    if (atom->kind == Atom::Kind::Quotient)
      return divideBySize(dividend, atom->divisor);
    // As an index, the quotient is shared with the next digit: `x / 4 % w` and
    // `x / (4 * w) % h` both need `x / (4 * w)`.
    Value quotient =
        splat(materialize(atom->dividend / atom->divisor), getWidth(dividend));
    return arith::SubIOp::create(
        *this, dividend, arith::MulIOp::create(*this, quotient, divisor));
  }
  if (atom->kind == Atom::Kind::Quotient)
    return arith::DivUIOp::create(*this, dividend, divisor);
  return arith::RemUIOp::create(*this, dividend, divisor);
}

Value KernelBuilder::materialize(const Index &index) {
  if (index.isConstant())
    return materializeSize(index.getOffset());
  if (auto known = materialized.find(index);
      known != materialized.end() && isInScope(known->second))
    return known->second;

  // Peeling off the newest term shares the sum of the older ones between
  // indices, and lets it leave the loops that it does not depend on.
  auto [atom, coefficient] = index.getTerms().back();
  Index last = index.getOffset() != 0 ? Index(index.getOffset())
                                      : Index(atom) * coefficient;
  Index rest = index.filter([&, atom = atom](const Index::Term &term) {
    return index.getOffset() != 0 || term.atom != atom;
  });

  auto flags = isNonNegative(rest.getMin()) && isNonNegative(last.getMin())
                   ? arith::IntegerOverflowFlags::nuw
                   : arith::IntegerOverflowFlags::none;
  Value value;
  if (!rest.isConstant()) {
    Value lhs = materialize(rest), rhs = materialize(last);
    int64_t width = std::max(getWidth(lhs), getWidth(rhs));
    lhs = splat(lhs, width);
    value = arith::AddIOp::create(*this, lhs, splat(rhs, width), flags);
  } else if (coefficient != 1) {
    Value lhs = materialize(Index(atom));
    value = arith::MulIOp::create(
        *this, lhs, splat(materializeSize(coefficient), getWidth(lhs)), flags);
  } else {
    value = materialize(atom);
  }
  return materialized[index] = value;
}

Value KernelBuilder::materializeIndex(const Extent &extent) {
  if (extent.isNumber())
    return arith::ConstantIndexOp::create(*this, extent.getNumber());
  return arith::IndexCastOp::create(*this, getIndexType(),
                                    materializeSize(extent));
}

std::optional<Value> KernelBuilder::isWithin(ArrayRef<Index> indices,
                                             ArrayRef<Extent> extents) {
  SmallVector<std::pair<Index, Extent>> doubtful;
  for (auto [index, extent] : llvm::zip_equal(indices, extents)) {
    if (index.isBelow(extent))
      continue;
    Index first = index;
    if (const Atom *lane = index.getLane()) {
      // The lanes agree if they fall in one cell of a grid that has both
      // bounds on its lines.
      first = index.substitute(lane, 0);
      int64_t cell = std::gcd(first.getDivisor(), extent.getDivisor());
      bool isOutside =
          isLess(index.getMax(), 0) || isAtMost(extent, index.getMin());
      if (!isOutside && (index / cell).getLane())
        return std::nullopt;
    }
    doubtful.emplace_back(first, extent);
  }

  Value all;
  for (auto &[index, extent] : doubtful) {
    Value position = materialize(index);
    Value within =
        createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, position,
                                    materializeSize(maximum(extent, 0)));
    all = all ? createOrFold<arith::AndIOp>(all, within) : within;
  }
  return all;
}

Index KernelBuilder::clamp(const Index &index, const Extent &extent) {
  if (index.isBelow(extent))
    return index;
  if (isAtMost(extent, 1))
    return 0;
  if (index.isConstant() && index.getOffset().isNumber() && extent.isNumber())
    return extent - 1;
  Index &known = clamped[{index, extent}];
  if (known.isConstant() || !isInScope(getVariable(known)->value)) {
    Value position = materialize(index);
    known = space.addVariable(
        extent,
        arith::MinUIOp::create(*this, position,
                               materializeSize(maximum(extent - 1, 0))),
        isUniform(index));
  }
  return known;
}

Index KernelBuilder::exclusiveOr(const Index &lhs, const Index &rhs,
                                 int64_t extent) {
  if (lhs == 0 || rhs == 0)
    return lhs + rhs;
  Index &known = exclusiveOrs[{lhs, rhs}];
  if (known.isConstant() || !isInScope(getVariable(known)->value)) {
    Value first = materialize(lhs);
    known = space.addVariable(
        extent, arith::XOrIOp::create(*this, first, materialize(rhs)));
  }
  return known;
}

void KernelBuilder::emitIf(Value condition, function_ref<void()> body) {
  if (!condition)
    return body();
  auto branch = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  body();
}

SmallVector<Value> KernelBuilder::emitLoop(const Extent &tripCount,
                                           ValueRange initial, LoopBody body) {
  return emitLoop(tripCount, tripCount, initial, body);
}

SmallVector<Value> KernelBuilder::emitLoop(const Index &tripCount,
                                           const Extent &limit,
                                           ValueRange initial, LoopBody body) {
  const Extent &fixed = tripCount.getOffset();
  bool isNumber = tripCount.isConstant() && fixed.isNumber();
  if (isNumber && fixed.getNumber() <= 1)
    return emitUnrolled(fixed.getNumber(), initial, body);
  Value begin = getConstant(0), end = materialize(tripCount),
        step = getConstant(1);
  auto loop =
      scf::ForOp::create(*this, begin, end, step, initial,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  Index iteration = addVariable(loop.getInductionVar(),
                                isNumber ? fixed : limit, isUniform(tripCount));
  scf::YieldOp::create(*this, body(iteration, loop.getRegionIterArgs()));
  return loop.getResults();
}

SmallVector<Value> KernelBuilder::emitUnrolled(int64_t tripCount,
                                               ValueRange initial,
                                               LoopBody body) {
  SmallVector<Value> carried = initial;
  for (int64_t iteration : llvm::seq(tripCount))
    carried = body(iteration, carried);
  return carried;
}

//===----------------------------------------------------------------------===//
// Vectors
//===----------------------------------------------------------------------===//

Value KernelBuilder::getZero(Type type) {
  return arith::ConstantOp::create(*this, getZeroAttr(type));
}

Value KernelBuilder::splat(Value value, int64_t width) {
  if (getWidth(value) == width)
    return value;
  return createOrFold<vector::BroadcastOp>(
      getVectorType(value.getType(), width), value);
}

Value KernelBuilder::bitcast(Value value, Type elementType) {
  if (auto cast = value.getDefiningOp<vector::BitCastOp>();
      cast && getWidth(cast.getSource()) > 1 &&
      getElementTypeOrSelf(cast.getSource()) == elementType)
    return cast.getSource();
  Type source = getElementTypeOrSelf(value);
  if (source == elementType)
    return value;
  int64_t width = getWidth(value) * source.getIntOrFloatBitWidth() /
                  elementType.getIntOrFloatBitWidth();
  if (!isa<VectorType>(value.getType()))
    value =
        vector::BroadcastOp::create(*this, VectorType::get({1}, source), value);
  value = vector::BitCastOp::create(
      *this, VectorType::get({width}, elementType), value);
  return width == 1 ? vector::ExtractOp::create(*this, value, 0) : value;
}

/// Whether `width` elements of `value`'s type fill whole words, and are
/// narrower than one.
static bool packsIntoWords(Value value, int64_t width) {
  Type type = getElementTypeOrSelf(value);
  if (type.isIndex() || type.isInteger(1))
    return false;
  int64_t bits = type.getIntOrFloatBitWidth();
  return bits < kWordBits && width * bits % kWordBits == 0;
}

Value KernelBuilder::toWords(Value value) {
  return packsIntoWords(value, getWidth(value)) ? bitcast(value, getI32Type())
                                                : value;
}

Value KernelBuilder::slice(Value vector, int64_t offset, int64_t width) {
  if (width == getWidth(vector))
    return vector;
  if (width == 1)
    return vector::ExtractOp::create(*this, vector, offset);
  if (packsIntoWords(vector, width) && packsIntoWords(vector, offset)) {
    Value words = toWords(vector);
    int64_t perWord = getWidth(vector) / getWidth(words);
    return bitcast(slice(words, offset / perWord, width / perWord),
                   getElementTypeOrSelf(vector));
  }
  return vector::ShuffleOp::create(
      *this, vector, vector,
      llvm::to_vector(llvm::seq(offset, offset + width)));
}

Value KernelBuilder::concat(ArrayRef<Value> pieces) {
  Value first = pieces.front();
  if (pieces.size() == 1)
    return first;
  if (packsIntoWords(first, getWidth(first)))
    return bitcast(concat(llvm::map_to_vector(
                       pieces, [&](Value piece) { return toWords(piece); })),
                   getElementTypeOrSelf(first));
  if (getWidth(first) == 1)
    return vector::FromElementsOp::create(
        *this, getVectorType(first.getType(), pieces.size()), pieces);
  Value low = concat(pieces.take_front(pieces.size() / 2));
  Value high = concat(pieces.drop_front(pieces.size() / 2));
  return vector::ShuffleOp::create(
      *this, low, high, llvm::to_vector(llvm::seq(2 * getWidth(low))));
}

Value KernelBuilder::select(Value condition, Value lhs, Value rhs) {
  if (!condition)
    return lhs;
  int64_t width = std::max({getWidth(condition), getWidth(lhs), getWidth(rhs)});
  lhs = splat(lhs, width);
  rhs = splat(rhs, width);
  if (getWidth(condition) > 1)
    return createOrFold<arith::SelectOp>(condition, lhs, rhs);
  Value words = toWords(lhs);
  return bitcast(createOrFold<arith::SelectOp>(condition, words, toWords(rhs)),
                 getElementTypeOrSelf(lhs));
}

Value KernelBuilder::apply(Operation *op, ArrayRef<Value> operands) {
  if (isa<arith::SelectOp>(op))
    return select(operands[0], operands[1], operands[2]);
  int64_t width = 1;
  for (Value operand : operands)
    width = std::max(width, getWidth(operand));

  Type elementType = op->getResult(0).getType();
  bool isBitwise = isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op);
  OperationState state(getLoc(), op->getName());
  for (Value operand : operands) {
    operand = splat(operand, width);
    state.addOperands(isBitwise ? toWords(operand) : operand);
  }
  state.addTypes(isBitwise ? state.operands.front().getType()
                           : getVectorType(elementType, width));
  state.propertiesAttr = op->getPropertiesAsAttribute();
  Operation *applied = OpBuilder::create(state);
  SmallVector<Value, 1> folded;
  if (failed(tryFold(applied, folded)) || folded.empty())
    return bitcast(applied->getResult(0), elementType);
  applied->erase();
  return bitcast(folded.front(), elementType);
}

Value KernelBuilder::reduceLanes(Operation *combiner, Value vector) {
  for (int64_t width = getWidth(vector) / 2; width >= 1; width /= 2) {
    Value low = slice(vector, 0, width);
    vector = apply(combiner, {low, slice(vector, width, width)});
  }
  return vector;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// The integer type that stands in memory for `i1` or `index`.
static Type getStoredType(Type type) {
  if (type.isIndex() || type.isInteger(1))
    return IntegerType::get(type.getContext(), plan::getStorageBits(type));
  return type;
}

Extent KernelBuilder::getBytes(Value buffer) const {
  return bufferBytes.lookup_or(
      buffer, cast<MemRefType>(buffer.getType()).getNumElements());
}

llvm::Align KernelBuilder::getAlignment(const Index &address,
                                        int64_t size) const {
  return llvm::Align(
      std::gcd(address.getDivisor(), std::min(size, getMaxAlignment())));
}

/// How far each lane of `position` lies from the first, if that is constant.
static std::optional<SmallVector<int64_t>>
getLaneOffsets(const Index &position) {
  const Atom *lane = position.getLane();
  Index varying = position.filter(
      [](const Index::Term &term) { return term.atom->lane != nullptr; });
  Index first = varying.substitute(lane, 0);
  SmallVector<int64_t> offsets;
  for (int64_t i : llvm::seq(lane->getWidth())) {
    Index offset = varying.substitute(lane, i) - first;
    if (!offset.isConstant() || !offset.getOffset().isNumber())
      return std::nullopt;
    offsets.push_back(offset.getOffset().getNumber());
  }
  return offsets;
}

static bool isConsecutive(ArrayRef<int64_t> offsets) {
  return llvm::equal(offsets, llvm::seq<int64_t>(offsets.size()));
}

Value KernelBuilder::materializeAddress(const Index &address) {
  // Adding the constant last, and wide, lets it become an immediate offset.
  int64_t offset = address.getOffset().getOffset();
  if (!isNonNegative((address - offset).getMin()))
    offset = 0;
  Value base = createOrFold<arith::IndexCastUIOp>(
      getIndexType(), materialize(address - offset));
  return createOrFold<arith::AddIOp>(
      base, arith::ConstantIndexOp::create(*this, offset));
}

Value KernelBuilder::loadBytes(Value buffer, const Index &address,
                               int64_t size) {
  return vector::LoadOp::create(*this, VectorType::get({size}, getI8Type()),
                                buffer, materializeAddress(address),
                                /*nontemporal=*/false,
                                getAlignment(address, size));
}

void KernelBuilder::storeBytes(Value buffer, const Index &address,
                               Value bytes) {
  vector::StoreOp::create(*this, bytes, buffer, materializeAddress(address),
                          /*nontemporal=*/false,
                          getAlignment(address, getWidth(bytes)));
}

/// Reads `count` consecutive elements, which start and end on a byte.
Value KernelBuilder::loadRun(Value buffer, Type elementType,
                             const Index &position, int64_t count) {
  int64_t bits = plan::getStorageBits(elementType);
  int64_t size = count * bits / 8;
  Index address = position * bits / 8;

  Extent last = getBytes(buffer) - size;
  int64_t alignment = getAlignment(address, size).value();
  address = clamp(address / alignment, last / alignment + 1) * alignment;

  Value bytes = loadBytes(buffer, address, size);
  if (size == 1 && bits == 8)
    bytes = vector::ExtractOp::create(*this, bytes, 0);
  Value stored = bitcast(bytes, getStoredType(elementType));
  Type type = getVectorType(elementType, count);
  if (elementType.isIndex())
    return arith::IndexCastOp::create(*this, type, stored);
  // NumPy takes any byte but zero for true, and a caller's array is not copied.
  if (elementType.isInteger(1))
    return arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, stored,
                                 getZero(stored.getType()));
  return stored;
}

/// `size` where it is not 0. For example, `9 * batch` is then at least 9.
static Extent assumeNonZero(const Extent &size) {
  return size.substitute([&](const Extent::Factor &symbol) {
    Extent own = Extent::getSymbol(symbol.name, symbol.min, symbol.max);
    return symbol.min == 0 && symbol.max > 0 && isMultipleOf(size, own)
               ? Extent::getSymbol(symbol.name, 1, symbol.max)
               : own;
  });
}

Value KernelBuilder::load(Value buffer, Type elementType,
                          const Index &position) {
  int64_t bits = plan::getStorageBits(elementType);
  int64_t perByte = std::max<int64_t>(8 / bits, 1);
  const Atom *lane = position.getLane();
  if (!lane && perByte == 1)
    return loadRun(buffer, elementType, position, 1);
  if (!lane) {
    Value byte = loadRun(buffer, getI8Type(), position / perByte, 1);
    Value shift = materialize(position % perByte * bits);
    Value code = arith::TruncIOp::create(
        *this, getIntegerType(bits),
        arith::ShRUIOp::create(
            *this, arith::ExtUIOp::create(*this, indexType, byte), shift));
    return createOrFold<arith::BitcastOp>(elementType, code);
  }

  // Read the window that the lanes lie in, and pick them out of it.
  std::optional<SmallVector<int64_t>> offsets = getLaneOffsets(position);
  if (!offsets)
    return {};
  int64_t lowest = *llvm::min_element(*offsets);
  int64_t span = *llvm::max_element(*offsets) - lowest + 1;
  int64_t count = std::max<int64_t>(llvm::PowerOf2Ceil(span), perByte);
  Extent capacity = getBytes(buffer) * 8 / bits;
  Index start = position.substitute(lane, 0) + lowest;
  if (count > 2 * lane->getWidth() || start.getDivisor() % perByte != 0)
    return {};
  // A window that may lie outside is clamped, so the buffer must be able to
  // hold it. An empty one is never read.
  auto fits = [&] {
    return (!capacity.isNumber() && capacity.getDivisor() % count == 0) ||
           isAtMost(count, assumeNonZero(capacity));
  };
  if (!start.isBelow(capacity - count + 1) && (count != span || !fits()))
    return {};

  Value window = loadRun(buffer, elementType, start, count);
  if (count == 1 || (count == lane->getWidth() && isConsecutive(*offsets)))
    return window;
  for (int64_t &offset : *offsets)
    offset -= lowest;
  return vector::ShuffleOp::create(*this, window, window, *offsets);
}

void KernelBuilder::store(Value buffer, Value value, const Index &position) {
  Index start = position;
  if (const Atom *lane = position.getLane()) {
    value = splat(value, lane->getWidth());
    std::optional<SmallVector<int64_t>> offsets = getLaneOffsets(position);
    if (!offsets || !isConsecutive(*offsets)) {
      int64_t half = lane->getWidth() / 2;
      for (int64_t offset : {int64_t(0), half})
        store(buffer, slice(value, offset, half),
              position.substitute(lane, space.getLane(half) + offset));
      return;
    }
    start = position.substitute(lane, 0);
  }

  Type elementType = getElementTypeOrSelf(value);
  Type type = getVectorType(getStoredType(elementType), getWidth(value));
  if (elementType.isIndex())
    value = arith::IndexCastOp::create(*this, type, value);
  else if (elementType.isInteger(1))
    value = arith::ExtUIOp::create(*this, type, value);
  Value bytes = bitcast(value, getI8Type());
  if (getWidth(bytes) == 1)
    bytes = vector::BroadcastOp::create(
        *this, VectorType::get({1}, getI8Type()), bytes);
  storeBytes(buffer, start * plan::getStorageBits(elementType) / 8, bytes);
}
