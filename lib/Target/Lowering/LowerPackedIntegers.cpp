//===- LowerPackedIntegers.cpp - Converts integers a word at a time -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Target/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>

namespace qdq {
#define GEN_PASS_DEF_LOWERPACKEDINTEGERSPASS
#include "QDQ/Target/Passes.h.inc"
} // namespace qdq

using namespace mlir;

constexpr int64_t kWordBits = 32;

/// Gives 0 for `index`.
static int64_t getElementBits(Value value) {
  Type type = getElementTypeOrSelf(value);
  return type.isIndex() ? 0 : type.getIntOrFloatBitWidth();
}

static int64_t getLanes(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

static bool isSubByte(Value value) {
  return getElementTypeOrSelf(value).isInteger(4) ||
         getElementTypeOrSelf(value).isInteger(2);
}

/// `pattern` in each `bits`-wide part of a word.
static uint32_t repeat(uint32_t pattern, int64_t bits) {
  return APInt::getSplat(kWordBits, APInt(bits, pattern)).getZExtValue();
}

namespace {
/// The bits of `value` from `offset` on.
struct Field {
  Value value;
  int64_t offset = 0;

  /// The same bits in an operand of the op that moved them here, if one did.
  Field getSource() const;
  /// The same bits, of a code, in whole bytes. Null if an op computed the code.
  Field findBytes() const;
};

/// Builds word arithmetic for the conversions of one function.
class WordBuilder : public ImplicitLocOpBuilder {
public:
  explicit WordBuilder(gpu::GPUFuncOp function)
      : ImplicitLocOpBuilder(UnknownLoc::get(function.getContext()),
                             function.getContext()),
        function(function) {}

  /// Each gives the value to replace `op` with, which is null to keep it.
  Value widen(Operation *op);
  Value narrow(arith::TruncIOp op);
  Value gather(vector::FromElementsOp op);

private:
  Value constant(uint32_t value) {
    return arith::ConstantOp::create(*this, getI32IntegerAttr(int32_t(value)));
  }
  template <typename Op>
  Value apply(Value word, uint32_t operand) {
    return createOrFold<Op>(word, constant(operand));
  }
  Value bitcast(Value value, Type elementType);
  Value getRegisterHolding(uint32_t value);
  Value getWord(Value value, int64_t number);
  std::optional<SmallVector<Field>> locateInWords(Value codes);
  Value spread(Value word, int64_t offset, int64_t bits, Type type,
               bool isSigned);
  Value correct(Operation *conversion, Value value, TypedAttr correction);
  Value gatherBytes(ArrayRef<Field> bytes);
  Value join(ArrayRef<Value> words, Type elementType);

  gpu::GPUFuncOp function;
  DenseMap<int64_t, Value> registers;
};

struct LowerPackedIntegersPass
    : qdq::impl::LowerPackedIntegersPassBase<LowerPackedIntegersPass> {
  void runOnOperation() override;
};
} // namespace

Field Field::getSource() const {
  int64_t bits = getElementBits(value);
  if (!value.getDefiningOp() || bits == 0)
    return {};
  int64_t lane = offset / bits, inner = offset % bits;
  return TypeSwitch<Operation *, Field>(value.getDefiningOp())
      .Case([&](vector::BitCastOp op) { return Field{op.getSource(), offset}; })
      .Case([&](arith::BitcastOp op) { return Field{op.getIn(), offset}; })
      .Case([&](vector::ShuffleOp op) {
        int64_t from = op.getMask()[lane], first = getLanes(op.getV1());
        return from < first ? Field{op.getV1(), from * bits + inner}
                            : Field{op.getV2(), (from - first) * bits + inner};
      })
      .Case([&](vector::FromElementsOp op) {
        return Field{op.getElements()[lane], inner};
      })
      .Case(
          [&](vector::BroadcastOp op) { return Field{op.getSource(), inner}; })
      .Case([&](vector::ExtractOp op) {
        return Field{op.getSource(), op.getStaticPosition()[0] * bits + inner};
      })
      .Case([&](arith::TruncIOp op) {
        return Field{op.getIn(), lane * getElementBits(op.getIn()) + inner};
      })
      .Default(Field());
}

Field Field::findBytes() const {
  Field bytes = *this;
  while (bytes.value && getElementBits(bytes.value) < 8)
    bytes = bytes.getSource();
  // Look past words that only carry 2-bit codes from elsewhere. LLVM packs
  // those through the stack, and keeps the slot even once it has no use for it.
  Field carried = bytes;
  while (carried.value && getElementBits(carried.value) == kWordBits)
    carried = carried.getSource();
  if (carried.value && getElementBits(carried.value) == 2)
    if (Field origin = carried.findBytes(); origin.value)
      return origin;
  return bytes;
}

/// Always gives a vector.
Value WordBuilder::bitcast(Value value, Type elementType) {
  if (!isa<VectorType>(value.getType()))
    value = vector::BroadcastOp::create(
        *this, VectorType::get({1}, value.getType()), value);
  int64_t lanes = getLanes(value) * getElementBits(value) /
                  elementType.getIntOrFloatBitWidth();
  return createOrFold<vector::BitCastOp>(VectorType::get({lanes}, elementType),
                                         value);
}

/// CDNA's `v_and_or_b32` takes one constant at most, and LLVM would rather use
/// two instructions than spend a register on the other.
Value WordBuilder::getRegisterHolding(uint32_t value) {
  Value &known = registers[value];
  if (!known) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&function.front());
    known = LLVM::InlineAsmOp::create(
                *this, getI32Type(), constant(value), "", "=v,0",
                /*has_side_effects=*/false, /*is_align_stack=*/false,
                LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
                /*operand_attrs=*/nullptr)
                .getRes();
  }
  return known;
}

Value WordBuilder::getWord(Value value, int64_t number) {
  int64_t bits = std::min(getLanes(value) * getElementBits(value), kWordBits);
  Value word = createOrFold<vector::ExtractOp>(
      bitcast(value, getIntegerType(bits)), number);
  return bits < kWordBits ? arith::ExtUIOp::create(*this, getI32Type(), word)
                          : word;
}

/// Where each lane of `codes` lies in an `i32`.
std::optional<SmallVector<Field>> WordBuilder::locateInWords(Value codes) {
  DenseMap<std::pair<Value, int64_t>, Value> words;
  SmallVector<Field> fields;
  for (int64_t lane : llvm::seq(getLanes(codes))) {
    Field field = Field{codes, lane * getElementBits(codes)}.findBytes();
    if (!field.value)
      return std::nullopt;
    Value &word = words[{field.value, field.offset / kWordBits}];
    if (!word)
      word = getWord(field.value, field.offset / kWordBits);
    fields.push_back({word, field.offset % kWordBits});
  }
  return fields;
}

/// The low bits of a float's mantissa that can hold a code unshifted.
static int64_t getWindow(Type type) { return type.isF16() ? 8 : 16; }

/// The power of two in which bit `offset` of the mantissa is worth 1.
///
/// Or-ing a code into it converts the code with no instruction for that. In
/// f16, offset 0 has the base 1024 (0x6400), and 0x6400 | 5 is 1029. Offset 4
/// has the base 64 (0x5400), and 0x5400 | 0x50 is 69.
static APFloat getBase(Type type, int64_t offset) {
  auto real = cast<FloatType>(type);
  return scalbn(APFloat::getOne(real.getFloatSemantics()),
                int(real.getFPMantissaWidth() - 1 - offset % getWindow(type)),
                APFloat::rmNearestTiesToEven);
}

/// Views `word` as elements of `type`, and widens the code at `offset` in each.
/// A float comes out too large by its base and, if signed, by half the range.
Value WordBuilder::spread(Value word, int64_t offset, int64_t bits, Type type,
                          bool isSigned) {
  int64_t width = type.getIntOrFloatBitWidth();
  uint32_t mask = (1 << bits) - 1, half = 1 << (bits - 1);
  if (isSigned)
    word = apply<arith::XOrIOp>(word, repeat(half, bits));
  int64_t kept = isa<FloatType>(type) ? offset % getWindow(type) : 0;
  word = apply<arith::ShRUIOp>(word, offset - kept);
  word = apply<arith::AndIOp>(word, repeat(mask << kept, width));

  if (isa<FloatType>(type)) {
    uint32_t base = getBase(type, offset).bitcastToAPInt().getZExtValue();
    word = arith::OrIOp::create(*this, word,
                                getRegisterHolding(repeat(base, width)));
  } else if (isSigned) {
    // Subtracts `half` from each element, without a borrow between them.
    uint32_t top = uint32_t(1) << (width - 1);
    word = apply<arith::AddIOp>(word, repeat(top - half, width));
    word = apply<arith::XOrIOp>(word, repeat(top, width));
  }
  return bitcast(word, type);
}

/// Whether `value` is a whole number of magnitude 256 at most, so that adding
/// it to a base, such as 1024 in f16, is exact.
static bool isZeroPoint(Value value) {
  if (APFloat constant(0.0); matchPattern(value, m_ConstantFloat(&constant)))
    return constant.isInteger() && std::abs(constant.convertToDouble()) <= 256;
  if (auto broadcast = value.getDefiningOp<vector::BroadcastOp>())
    value = broadcast.getSource();
  Operation *op = value.getDefiningOp();
  return isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(op) &&
         getElementBits(op->getOperand(0)) <= 8;
}

/// The subtraction of a zero point that is all that uses a conversion, or null.
static arith::SubFOp getShift(Operation *conversion) {
  if (!conversion->hasOneUse())
    return nullptr;
  auto shift = dyn_cast<arith::SubFOp>(*conversion->user_begin());
  return shift && shift.getLhs().getDefiningOp() == conversion &&
                 isZeroPoint(shift.getRhs())
             ? shift
             : nullptr;
}

/// Gives what replaces a conversion whose result is `value + correction`. A
/// zero point joins the correction, and both are added, since LLVM packs the
/// additions of a long vector but not its subtractions.
Value WordBuilder::correct(Operation *conversion, Value value,
                           TypedAttr correction) {
  Value addend = arith::ConstantOp::create(*this, correction);
  arith::SubFOp shift = getShift(conversion);
  if (!shift)
    return arith::AddFOp::create(*this, value, addend);

  setInsertionPoint(shift);
  if (auto broadcast = shift.getRhs().getDefiningOp<vector::BroadcastOp>()) {
    DenseMap<Attribute, Value> differences;
    SmallVector<Value> lanes;
    for (auto own :
         cast<DenseElementsAttr>(correction).getValues<FloatAttr>()) {
      Value &difference = differences[own];
      if (!difference)
        difference =
            arith::SubFOp::create(*this, arith::ConstantOp::create(*this, own),
                                  broadcast.getSource());
      lanes.push_back(difference);
    }
    addend = vector::FromElementsOp::create(*this, value.getType(), lanes);
  } else {
    addend = createOrFold<arith::SubFOp>(addend, shift.getRhs());
  }
  shift.replaceAllUsesWith(
      arith::AddFOp::create(*this, value, addend).getResult());
  return {};
}

Value WordBuilder::widen(Operation *op) {
  Value codes = op->getOperand(0), result = op->getResult(0);
  auto type = dyn_cast<VectorType>(result.getType());
  std::optional<SmallVector<Field>> fields;
  if (!type)
    return {};
  if (!isSubByte(codes) || !(fields = locateInWords(codes))) {
    bool isShifted = isa<FloatType>(type.getElementType()) && getShift(op);
    return isShifted ? correct(op, result, getZeroAttr(type)) : Value();
  }

  // Any other type takes a detour through i32.
  Type element = type.getElementType();
  if (!element.isF16() && !element.isF32() && !element.isInteger(8))
    element = getI32Type();
  bool isSigned = isa<arith::ExtSIOp, arith::SIToFPOp>(op);
  int64_t bits = getElementBits(codes), width = element.getIntOrFloatBitWidth();

  DenseMap<std::pair<Value, int64_t>, Value> spreads;
  SmallVector<Value> lanes;
  SmallVector<APFloat> corrections;
  for (auto [word, offset] : *fields) {
    Value &known = spreads[{word, offset % width}];
    if (!known)
      known = spread(word, offset % width, bits, element, isSigned);
    lanes.push_back(vector::ExtractOp::create(*this, known, offset / width));
    if (auto real = dyn_cast<FloatType>(element))
      corrections.push_back(
          -getBase(element, offset % width) -
          APFloat(real.getFloatSemantics(), isSigned ? 1 << (bits - 1) : 0));
  }
  Value value =
      vector::FromElementsOp::create(*this, type.clone(element), lanes);
  if (isa<FloatType>(element))
    return correct(op, value, DenseElementsAttr::get(type, corrections));
  if (isa<IntegerType>(type.getElementType()) &&
      width >= getElementBits(result))
    return createOrFold<arith::TruncIOp>(type, value);
  Operation *rest = clone(*op);
  rest->setOperand(0, value);
  return rest->getResult(0);
}

/// The word of four bytes, each of which lies in an `i32`.
Value WordBuilder::gatherBytes(ArrayRef<Field> bytes) {
  // A selector numbers the bytes of `low` from 0, and those of `high` from 4.
  auto permute = [&](Value low, Value high, uint32_t selector) {
    return LLVM::CallIntrinsicOp::create(
               *this, getI32Type(), getStringAttr("llvm.amdgcn.perm"),
               ValueRange{high, low, constant(selector)})
        .getResult(0);
  };
  // Taking the same halves for two neighbouring bytes lets a transpose share
  // them.
  auto pair = [&](Field low, Field high) {
    uint32_t selector = low.offset / 16 * 2 | (high.offset / 16 * 2 + 4) << 8;
    return permute(low.value, high.value, selector | (selector + 0x0101) << 16);
  };
  uint32_t selector = 0;
  for (auto [i, byte] : llvm::enumerate(bytes))
    selector |= (i / 2 * 4 + i % 2 + byte.offset / 8 % 2 * 2) << 8 * i;
  Value first = pair(bytes[0], bytes[1]);
  return permute(first, pair(bytes[2], bytes[3]), selector);
}

Value WordBuilder::join(ArrayRef<Value> words, Type elementType) {
  auto type = VectorType::get({int64_t(words.size())}, words.front().getType());
  return bitcast(vector::FromElementsOp::create(*this, type, words),
                 elementType);
}

/// LLVM would first give each byte of a transpose a register of its own.
Value WordBuilder::gather(vector::FromElementsOp op) {
  auto isInWord = [](Value element) {
    auto extract = element.getDefiningOp<vector::ExtractOp>();
    return extract && getLanes(extract.getSource()) % 4 == 0;
  };
  if (!getElementTypeOrSelf(op).isInteger(8) || getLanes(op) % 4 != 0 ||
      !llvm::all_of(op.getElements(), isInWord))
    return {};
  SmallVector<Field> bytes;
  SmallVector<Value> words;
  for (Value element : op.getElements()) {
    Field field = Field{element}.getSource();
    bytes.push_back({getWord(field.value, field.offset / kWordBits),
                     field.offset % kWordBits});
    if (bytes.size() == 4)
      words.push_back(gatherBytes(std::exchange(bytes, {})));
  }
  return join(words, getI8Type());
}

Value WordBuilder::narrow(arith::TruncIOp op) {
  int64_t bits = getElementBits(op), total = bits * getLanes(op);
  if (getElementBits(op.getIn()) != kWordBits ||
      (isSubByte(op) ? total < 8 : bits != 8 || total < kWordBits))
    return {};

  int64_t perWord = std::min(total, kWordBits) / bits;
  SmallVector<Value> words;
  for (int64_t first = 0; first < getLanes(op); first += perWord) {
    // Four codes are masked and shifted at once: with 4 bits, lanes 0, 2, 4 and
    // 6 become the low halves of the four bytes, and the odd lanes the high
    // halves.
    int64_t gathered = total < kWordBits ? 1 : 4, parts = perWord / gathered;
    Value word = constant(0);
    for (int64_t part : llvm::seq(parts)) {
      auto lanes = llvm::map_to_vector(llvm::seq(gathered), [&](int64_t i) {
        return Field{createOrFold<vector::ExtractOp>(op.getIn(),
                                                     first + part + i * parts)};
      });
      uint32_t mask = (1 << bits) - 1;
      Value codes =
          gathered == 1
              ? apply<arith::AndIOp>(lanes.front().value, mask)
              : apply<arith::AndIOp>(gatherBytes(lanes), repeat(mask, 8));
      word = createOrFold<arith::OrIOp>(
          apply<arith::ShLIOp>(codes, part * bits), word);
    }
    words.push_back(
        createOrFold<arith::TruncIOp>(getIntegerType(perWord * bits), word));
  }
  return join(words, getIntegerType(bits));
}

void LowerPackedIntegersPass::runOnOperation() {
  for (auto function : getOperation().getOps<gpu::GPUFuncOp>()) {
    WordBuilder builder(function);
    // Users come first, so that they still see the conversions that they match.
    SmallVector<Operation *> ops;
    function.walk([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : llvm::reverse(ops)) {
      builder.setInsertionPoint(op);
      Value lowered;
      if (auto truncation = dyn_cast<arith::TruncIOp>(op))
        lowered = builder.narrow(truncation);
      else if (auto elements = dyn_cast<vector::FromElementsOp>(op))
        lowered = builder.gather(elements);
      else if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp,
                   arith::UIToFPOp>(op))
        lowered = builder.widen(op);
      if (lowered)
        op->getResult(0).replaceAllUsesWith(lowered);
    }
  }
}
