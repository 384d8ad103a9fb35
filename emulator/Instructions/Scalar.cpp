//===- Scalar.cpp - The scalar integer ALU --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// One function serves all widths and signednesses of an operation: operands are
// extended to 64 bits as the mnemonic's type says, and the result is cut back.

#include "emulator/Instructions/InstructionSet.h"
#include "emulator/Instructions/Wave.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace llvm;

namespace qdq::emulator {
namespace {
struct Inputs {
  uint64_t a, b;
  /// The destination before the instruction.
  uint64_t old;
  uint64_t scc;
  unsigned width;
  bool isSigned;

  unsigned getShift() const { return b & (width - 1); }
  /// `a` cut back to the operand's width.
  uint64_t getBits() const { return a & maskTrailingOnes<uint64_t>(width); }
  uint64_t shiftRight() const {
    return isSigned ? static_cast<int64_t>(a) >> getShift() : a >> getShift();
  }
  bool isLess() const {
    return isSigned ? static_cast<int64_t>(a) < static_cast<int64_t>(b) : a < b;
  }
};

/// What becomes of SCC.
enum class Flag {
  Kept,
  NonZero,
  /// Whether the exact result is beyond its type: carry, borrow or overflow.
  Overflow,
  ChoseFirst,
  /// The result goes to SCC alone.
  Result,
};

struct Operation {
  Flag flag;
  uint64_t (*compute)(const Inputs &);
};
} // namespace

static uint64_t extractBits(const Inputs &in) {
  unsigned count = std::min<unsigned>(in.b >> 16 & 0x7f, 64);
  if (count == 0)
    return 0;
  return in.isSigned ? SignExtend64(in.shiftRight(), count)
                     : in.shiftRight() & maskTrailingOnes<uint64_t>(count);
}

/// Counts leading zeros or, for a signed type, leading sign bits. Gives -1 if
/// all the bits are such.
static uint64_t countLeading(const Inputs &in) {
  uint64_t bits = in.isSigned && static_cast<int64_t>(in.a) < 0 ? ~in.a : in.a;
  return bits == 0 ? UINT64_MAX : countl_zero(bits) - (64 - in.width);
}

static uint64_t findFirstOne(uint64_t bits) {
  return bits == 0 ? UINT64_MAX : countr_zero(bits);
}

/// Maps each group of `from` bits to `to` bits, which are all ones if the group
/// is not zero. From 4 to 1, 0x0120 becomes 0b0110.
static uint64_t mapGroups(uint64_t bits, unsigned from, unsigned to) {
  uint64_t result = 0;
  for (unsigned i = 0; i < 64 / std::max(from, to); ++i)
    if (bits >> i * from & maskTrailingOnes<uint64_t>(from))
      result |= maskTrailingOnes<uint64_t>(to) << i * to;
  return result;
}

#define COMPUTE(EXPRESSION)                                                    \
  [](const Inputs &in) -> uint64_t { return EXPRESSION; }

/// By mnemonic, without `s_` and types. Generations spell some differently.
static const std::pair<StringLiteral, Operation> kOperations[] = {
    {"mov movk sext", {Flag::Kept, COMPUTE(in.a)}},
    {"cmov cmovk", {Flag::Kept, COMPUTE(in.scc ? in.a : in.old)}},
    {"cselect", {Flag::Kept, COMPUTE(in.scc ? in.a : in.b)}},

    {"add add_co", {Flag::Overflow, COMPUTE(in.a + in.b)}},
    {"addk addk_co", {Flag::Overflow, COMPUTE(in.old + in.a)}},
    {"addc add_co_ci", {Flag::Overflow, COMPUTE(in.a + in.b + in.scc)}},
    {"add_nc", {Flag::Kept, COMPUTE(in.a + in.b)}},
    {"sub sub_co", {Flag::Overflow, COMPUTE(in.a - in.b)}},
    {"subb sub_co_ci", {Flag::Overflow, COMPUTE(in.a - in.b - in.scc)}},
    {"sub_nc", {Flag::Kept, COMPUTE(in.a - in.b)}},
    {"lshl1_add", {Flag::Overflow, COMPUTE((in.a << 1) + in.b)}},
    {"lshl2_add", {Flag::Overflow, COMPUTE((in.a << 2) + in.b)}},
    {"lshl3_add", {Flag::Overflow, COMPUTE((in.a << 3) + in.b)}},
    {"lshl4_add", {Flag::Overflow, COMPUTE((in.a << 4) + in.b)}},
    {"mul", {Flag::Kept, COMPUTE(in.a * in.b)}},
    {"mulk", {Flag::Kept, COMPUTE(in.old * in.a)}},
    {"mul_hi", {Flag::Kept, COMPUTE(in.a * in.b >> 32)}},
    {"min", {Flag::ChoseFirst, COMPUTE(in.isLess() ? in.a : in.b)}},
    {"max", {Flag::ChoseFirst, COMPUTE(in.isLess() ? in.b : in.a)}},
    {"abs", {Flag::NonZero, COMPUTE(std::abs(int64_t(in.a)))}},
    {"absdiff",
     {Flag::NonZero, COMPUTE(std::abs(SignExtend64<32>(in.a - in.b)))}},

    {"not", {Flag::NonZero, COMPUTE(~in.a)}},
    {"and", {Flag::NonZero, COMPUTE(in.a & in.b)}},
    {"or", {Flag::NonZero, COMPUTE(in.a | in.b)}},
    {"xor", {Flag::NonZero, COMPUTE(in.a ^ in.b)}},
    {"nand", {Flag::NonZero, COMPUTE(~(in.a & in.b))}},
    {"nor", {Flag::NonZero, COMPUTE(~(in.a | in.b))}},
    {"xnor", {Flag::NonZero, COMPUTE(~(in.a ^ in.b))}},
    {"andn1 and_not0", {Flag::NonZero, COMPUTE(~in.a & in.b)}},
    {"andn2 and_not1", {Flag::NonZero, COMPUTE(in.a & ~in.b)}},
    {"orn1 or_not0", {Flag::NonZero, COMPUTE(~in.a | in.b)}},
    {"orn2 or_not1", {Flag::NonZero, COMPUTE(in.a | ~in.b)}},

    {"lshl", {Flag::NonZero, COMPUTE(in.a << in.getShift())}},
    {"lshr ashr", {Flag::NonZero, COMPUTE(in.shiftRight())}},
    {"bfe", {Flag::NonZero, extractBits}},
    {"bfm",
     {Flag::Kept, COMPUTE(maskTrailingOnes<uint64_t>(in.a & (in.width - 1))
                          << in.getShift())}},
    {"brev", {Flag::Kept, COMPUTE(reverseBits(in.a) >> (64 - in.width))}},
    {"bcnt0", {Flag::NonZero, COMPUTE(in.width - popcount(in.getBits()))}},
    {"bcnt1", {Flag::NonZero, COMPUTE(popcount(in.getBits()))}},
    {"ff0",
     {Flag::Kept,
      COMPUTE(findFirstOne(in.a ^ maskTrailingOnes<uint64_t>(in.width)))}},
    {"ff1 ctz", {Flag::Kept, COMPUTE(findFirstOne(in.a))}},
    {"flbit clz cls", {Flag::Kept, countLeading}},
    {"bitset0", {Flag::Kept, COMPUTE(in.old & ~getLaneBit(in.a % in.width))}},
    {"bitset1", {Flag::Kept, COMPUTE(in.old | getLaneBit(in.a % in.width))}},
    {"bitreplicate", {Flag::Kept, COMPUTE(mapGroups(in.a, 1, 2))}},
    {"quadmask", {Flag::NonZero, COMPUTE(mapGroups(in.a, 4, 1))}},
    {"wqm", {Flag::NonZero, COMPUTE(mapGroups(in.a, 4, 4))}},
    {"pack_ll", {Flag::Kept, COMPUTE((in.a & 0xffff) | in.b << 16)}},
    {"pack_lh", {Flag::Kept, COMPUTE((in.a & 0xffff) | (in.b & ~0xffff))}},
    {"pack_hl", {Flag::Kept, COMPUTE(in.a >> 16 | in.b << 16)}},
    {"pack_hh", {Flag::Kept, COMPUTE(in.a >> 16 | (in.b & ~0xffff))}},

    {"cmp_eq cmpk_eq", {Flag::Result, COMPUTE(in.a == in.b)}},
    {"cmp_lg cmpk_lg", {Flag::Result, COMPUTE(in.a != in.b)}},
    {"cmp_lt cmpk_lt", {Flag::Result, COMPUTE(in.isLess())}},
    {"cmp_le cmpk_le", {Flag::Result, COMPUTE(in.isLess() || in.a == in.b)}},
    {"cmp_gt cmpk_gt", {Flag::Result, COMPUTE(!in.isLess() && in.a != in.b)}},
    {"cmp_ge cmpk_ge", {Flag::Result, COMPUTE(!in.isLess())}},
    {"bitcmp0", {Flag::Result, COMPUTE(~in.shiftRight() & 1)}},
    {"bitcmp1", {Flag::Result, COMPUTE(in.shiftRight() & 1)}},
};

#undef COMPUTE

static const Operation *findOperation(StringRef stem) {
  static const StringMap<const Operation *> byStem = [] {
    StringMap<const Operation *> map;
    for (const auto &[stems, operation] : kOperations)
      for (StringRef each : split(stems, ' '))
        map[each] = &operation;
    return map;
  }();
  return byStem.lookup(stem);
}

namespace {
class ScalarInstruction final : public Instruction {
public:
  ScalarInstruction() : Instruction(InstructionClass::Scalar) {}
  void execute(Wave &wave) const override;

  /// `*_saveexec` and `*_wrexec` combine their source with EXEC, write EXEC,
  /// and give the destination its old or its new value.
  enum class ExecUse { None, SavesOld, SavesNew };

  Operation operation;
  ScalarSource a, b;
  Type type;
  uint16_t destination = kDiscard;
  bool isPair = false;
  ExecUse execUse = ExecUse::None;
};
} // namespace

void ScalarInstruction::execute(Wave &wave) const {
  unsigned width = getWidth(type);
  bool isSigned = isSignedInteger(type);
  auto extend = [&](uint64_t value) -> uint64_t {
    return isSigned ? SignExtend64(value, width)
                    : value & maskTrailingOnes<uint64_t>(width);
  };
  Inputs inputs{extend(wave.read(a)),
                extend(wave.read(b)),
                extend(wave.readPair(destination)),
                wave.scalars[kSCC],
                width,
                isSigned};
  uint64_t result = operation.compute(inputs);

  uint32_t &scc = wave.scalars[kSCC];
  if (operation.flag == Flag::NonZero || operation.flag == Flag::Result)
    scc = (isPair ? result : static_cast<uint32_t>(result)) != 0;
  else if (operation.flag == Flag::Overflow)
    scc = extend(result) != result;
  else if (operation.flag == Flag::ChoseFirst)
    scc = result != inputs.b;

  wave.write(destination, execUse == ExecUse::SavesOld ? inputs.b : result,
             isPair);
  if (execUse != ExecUse::None)
    wave.write(kExec, result, isPair);
}

/// `s_movrels` and `s_movreld` add M0 to a register's number.
static InstructionPtr decodeRelativeMove(Statement &statement, bool isSource) {
  Operand to = statement.getOperand(0);
  bool isPair = to.numRegisters == 2;
  ScalarSource from(statement.getOperand(1), isPair ? Type::U64 : Type::U32);
  return makeInstruction(InstructionClass::Scalar, [=](Wave &wave) {
    uint64_t reg = uint64_t(isSource ? from.reg : to.reg) + wave.scalars[kM0];
    if (reg + isPair >= kVCC)
      return wave.fail("indexes past the last scalar register");
    if (wave.checkReady(reg))
      wave.write(isSource ? to.reg : reg,
                 isSource ? wave.readPair(reg) : wave.read(from), isPair);
  });
}

InstructionPtr decodeScalar(Statement &statement) {
  StringRef stem = statement.getName();
  if (!stem.consume_front("s_"))
    return nullptr;
  // A mnemonic ends with the sources' type. It may have the result's type
  // before that, as `s_bcnt1_i32_b64` does.
  std::optional<Type> type;
  while (std::optional<Type> next = parseType(stem.rsplit('_').second)) {
    type = type.value_or(*next);
    stem = stem.rsplit('_').first;
  }
  if (!type || isFloat(*type))
    return nullptr;
  if (stem == "movrels" || stem == "movreld")
    return decodeRelativeMove(statement, stem == "movrels");

  auto instruction = std::make_unique<ScalarInstruction>();
  using ExecUse = ScalarInstruction::ExecUse;
  if (stem.consume_back("_saveexec"))
    instruction->execUse = ExecUse::SavesOld;
  else if (stem.consume_back("_wrexec"))
    instruction->execUse = ExecUse::SavesNew;
  const Operation *operation = findOperation(stem);
  if (!operation)
    return nullptr;
  instruction->operation = *operation;
  instruction->type = stem.starts_with("pack_") ? Type::U32 : *type;

  SmallVector<Operand> sources(statement.getOperands());
  if (operation->flag != Flag::Result) {
    Operand destination = statement.getOperand(0);
    instruction->destination = destination.reg;
    // `null` has no width of its own.
    instruction->isPair = destination.isRegister()
                              ? destination.numRegisters == 2
                              : getWidth(*type) == 64;
    sources.erase(sources.begin(), sources.begin() + !sources.empty());
  }
  if (sources.empty())
    return nullptr;
  // `s_movk`, `s_cmpk` and the like have a 16-bit immediate.
  if (stem.split('_').first.ends_with("k") && isSignedInteger(*type))
    sources.back().integer = static_cast<int16_t>(statement.getImmediate());

  Type constantType = getWidth(*type) == 64 ? *type : Type::U32;
  instruction->a = {sources.front(), constantType};
  instruction->b = {sources.back(), constantType};
  if (instruction->execUse != ExecUse::None) {
    instruction->b = {};
    instruction->b.reg = kExec;
    instruction->b.mask = UINT64_MAX;
  }
  return instruction;
}

} // namespace qdq::emulator
