//===- VectorDecoder.cpp - Decodes vector ALU instructions ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Scalar float instructions such as `s_add_f32` are decoded here too. They run
// as the vector instruction does, and keep the result of lane 0.

#include "emulator/Instructions/InstructionSet.h"
#include "emulator/Instructions/Vector/VectorInstruction.h"

#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

namespace qdq::emulator {
namespace {
using Shape = Operation::Shape;
using Fill = Destination::Fill;

/// A modifier with a bit for each operand, such as `op_sel:[1,0,1]`. A set bit
/// that no operand consumes makes the instruction unsupported.
class OperandBits {
public:
  OperandBits(Statement &statement, StringRef name, unsigned absent = 0) {
    std::optional<unsigned> list = statement.takeList(name);
    bits = list.value_or(absent);
    untaken = list.value_or(0);
  }

  unsigned take(unsigned first, unsigned count = 1) {
    unsigned mask = maskTrailingOnes<unsigned>(count) << first;
    untaken &= ~mask;
    return (bits & mask) >> first;
  }
  bool isExhausted() const { return untaken == 0; }

private:
  unsigned bits, untaken;
};

/// Appends the steps of one statement to an instruction.
class Decoder {
public:
  Decoder(Statement &statement, VectorInstruction &instruction)
      : statement(statement), instruction(instruction),
        select(statement, "op_sel"),
        selectHigh(statement, "op_sel_hi",
                   statement.getName().contains("_mix") ? 0 : ~0U),
        negateLow(statement, "neg_lo"), negateHigh(statement, "neg_hi") {}

  /// False if there is no such operation.
  bool decode();

private:
  bool decodeSpecial(StringRef name);
  void splitOperands();
  void decodePlain();
  void decodePacked();
  void decodePack();
  void decodeUnpack();
  void decodeMixed(StringRef name);

  Step &addStep();
  Source getSource(unsigned index, Type type);
  Source getSelectedSource(unsigned index, Type type, unsigned width);
  Source getHalf(unsigned index, Type type, bool isHigh);
  void addSharedSources(Step &step, unsigned firstOperand);
  Destination getDestination(Type type);
  void selectDestination(Destination &destination);
  std::optional<Field> takeField(const Twine &modifier);

  Statement &statement;
  VectorInstruction &instruction;
  const Operation *operation = nullptr;
  OperandBits select, selectHigh, negateLow, negateHigh;
  Operand result, flag;
  SmallVector<Operand, 4> operands;
  bool isScalar = false;
  bool writesExec = false;
  bool clamp = statement.takeFlag("clamp");
  float scale = static_cast<float>(statement.takeInteger("mul").value_or(1)) /
                static_cast<float>(statement.takeInteger("div").value_or(1));
};
} // namespace

static Operand makeRegister(unsigned reg, unsigned count) {
  Operand operand;
  operand.kind = Operand::Kind::Register;
  operand.reg = reg;
  operand.numRegisters = count;
  return operand;
}

static Field getElement(unsigned index, unsigned width) {
  return {static_cast<uint8_t>(index * width), static_cast<uint8_t>(width)};
}

/// SDWA's choice of a byte or a word.
std::optional<Field> Decoder::takeField(const Twine &modifier) {
  std::optional<StringRef> text = statement.take(modifier.str());
  if (!text)
    return std::nullopt;
  if (*text == "DWORD")
    return Field();
  return getElement(text->back() - '0', text->starts_with("BYTE") ? 8 : 16);
}

/// The low bits of an operand, with the modifiers written around it.
Source Decoder::getSource(unsigned index, Type type) {
  Source source;
  source.type = getNativeType(type, statement.getProcessor().generation);
  source.field.width = std::min(getWidth(type), 32U);
  source.signExtend = isSignedInteger(type);
  if (type == Type::LaneIndex)
    return source;

  Operand operand = result;
  if (index < operands.size()) {
    operand = operands[index];
  } else if (type == Type::Mask) {
    operand = makeRegister(kVCC, 2);
    instruction.registers.push_back(kVCC);
  }
  if (operand.isVector())
    source.vector = operand.reg;
  else
    source.scalar = {operand, type};
  source.isPermuted = index == 0 && instruction.dpp;
  source.absolute = operand.absolute;
  source.negate = operand.negate;
  return source;
}

/// An operand, of which modifiers may select a part of `width` bits.
Source Decoder::getSelectedSource(unsigned index, Type type, unsigned width) {
  Source source = getSource(index, type);
  bool isImplicit = index >= operands.size();
  if (std::optional<Field> field = takeField("src" + Twine(index) + "_sel")) {
    source.field.shift = field->shift;
    if (field->width < width) {
      source.field.width = field->width;
      source.signExtend = operands[index].signExtend;
    }
  } else if (width == 8) {
    source.field.shift =
        8 * statement.takeInteger("byte_sel").value_or(select.take(0, 2));
  } else if (width == 16) {
    // An implicit source, as in `v_fmac_f16`, is the destination register, so
    // bit 3 of op_sel, the destination's, chooses its half.
    bool isHigh = isImplicit ? result.highHalf | (select.take(index, 2) != 0)
                             : operands[index].highHalf | select.take(index);
    source.field.shift = isHigh ? 16 : 0;
  }
  return source;
}

/// What the low or the high half of a packed operation takes from an operand.
Source Decoder::getHalf(unsigned index, Type type, bool isHigh) {
  Source source = getSource(index, type);
  source.negate ^= (isHigh ? negateHigh : negateLow).take(index);
  // For packed integers, a real constant is an f32.
  if (!isFloat(type) && index < operands.size() && !source.vector)
    source.scalar = {operands[index], Type::U32};
  if (!(isHigh ? selectHigh : select).take(index))
    return source;

  if (getWidth(type) == 16)
    source.field.shift = 16;
  else if (source.vector)
    ++source.vector;
  else if (source.scalar.mask)
    ++source.scalar.reg;
  else
    source.scalar.constant = Hi_32(operands[index].getBits(type));
  return source;
}

Destination Decoder::getDestination(Type type) {
  Destination destination;
  destination.reg = result.reg;
  destination.type = getNativeType(type, statement.getProcessor().generation);
  destination.field.width = std::min(getWidth(type), 32U);
  if (isScalar && type == Type::Mask)
    destination.type = Type::U32;
  if (isFloat(type)) {
    destination.scale = scale;
    destination.clamp = clamp;
  } else if (scale != 1) {
    statement.reject("scaling an integer is not implemented");
  }
  return destination;
}

void Decoder::selectDestination(Destination &destination) {
  if (std::optional<Field> field = takeField("dst_sel")) {
    destination.field = *field;
    destination.fill =
        StringSwitch<Fill>(statement.take("dst_unused").value_or(""))
            .Case("UNUSED_PRESERVE", Fill::Preserve)
            .Case("UNUSED_SEXT", Fill::SignExtend)
            .Default(Fill::Zero);
    return;
  }
  if (getWidth(destination.type) != 16)
    return;
  StringRef name = statement.getName();
  if (result.highHalf | select.take(operands.size()) | select.take(3)) {
    destination.field.shift = 16;
    return;
  }
  // On CDNA, instructions that predate op_sel clear the other half.
  bool isOld = name.contains("legacy") || name == "v_madak_f16" ||
               name == "v_madmk_f16" ||
               (statement.hasEncodingSuffix() && name != "v_mac_f16");
  if (isScalar || (statement.getProcessor().isCDNA() && isOld))
    destination.fill = Fill::Zero;
}

Step &Decoder::addStep() {
  Step &step = instruction.steps.emplace_back();
  step.function = operation->function;
  if (clamp && !isFloat(operation->result)) {
    if (!operation->saturating)
      statement.reject("'clamp' is not implemented");
    step.function = operation->saturating;
  }
  step.keepsDenormals = operation->keepsDenormals;
  step.destination = getDestination(operation->result);
  return step;
}

/// Adds the sources that `step` still lacks, from consecutive operands.
void Decoder::addSharedSources(Step &step, unsigned firstOperand) {
  ArrayRef<Type> types = operation->sources;
  unsigned index = firstOperand;
  for (Type type : types.drop_front(step.sources.size())
                       .drop_back(operation->immediate.has_value())) {
    step.sources.push_back(getSelectedSource(index, type, getWidth(type)));
    if (isFloat(type) && index == 2) {
      step.sources.back().negate ^= negateLow.take(index);
      step.sources.back().absolute |= negateHigh.take(index);
    }
    // Where a packed operation reads all 32 bits, op_sel_hi is at its default.
    if (!selectHigh.take(index++))
      statement.reject("'op_sel_hi' is not implemented");
  }
  if (!operation->immediate)
    return;
  uint64_t &immediate = step.sources.emplace_back().scalar.constant;
  immediate = statement.takeInteger("bitop3").value_or(*operation->immediate);
  if (statement.getName().contains("_iu"))
    immediate = negateLow.take(0, 2);
}

void Decoder::decodePlain() {
  Step &step = addStep();
  unsigned numPairs = operation->shape == Shape::Dot ? 2 : 0;
  for (unsigned index = 0; index < numPairs; ++index)
    for (bool isHigh : {false, true})
      step.sources.push_back(getHalf(index, operation->sources[0], isHigh));
  addSharedSources(step, numPairs);
  selectDestination(step.destination);

  Step second = step;
  second.destination = {};
  second.destination.type = Type::Mask;
  if (writesExec && result.reg != kExec) {
    second.destination.reg = kExec;
  } else if (flag.isRegister()) {
    second.function = operation->flag;
    second.destination.reg = flag.reg;
  } else {
    return;
  }
  instruction.steps.push_back(std::move(second));
}

/// Places one of two results, side by side from element `first`.
static void placePair(Destination &destination, unsigned first, bool isHigh) {
  unsigned width = getWidth(destination.type);
  if (width == 32)
    destination.reg += isHigh;
  else
    destination.field = getElement(first + isHigh, width);
}

void Decoder::decodePacked() {
  for (bool isHigh : {false, true}) {
    Step &step = addStep();
    for (auto [index, type] : enumerate(operation->sources))
      step.sources.push_back(getHalf(index, type, isHigh));
    placePair(step.destination, 0, isHigh);
  }
}

void Decoder::decodePack() {
  Type type = operation->sources[0];
  bool isOneOperand = operands.size() == operation->sources.size();
  // op_sel chooses which pair of the destination's elements is written.
  unsigned width = getWidth(operation->result), pair = 0;
  if (width == 8)
    pair = result.highHalf | select.take(operands.size());
  else if (width == 4)
    pair = select.take(2, 2);

  for (bool isHigh : {false, true}) {
    Step &step = addStep();
    step.sources.push_back(
        isOneOperand ? getHalf(0, type, isHigh)
                     : getSelectedSource(isHigh, type, getWidth(type)));
    addSharedSources(step, isOneOperand ? 1 : 2);
    placePair(step.destination, 2 * pair, isHigh);
  }
}

void Decoder::decodeUnpack() {
  Type type = operation->sources[0];
  Source source = getSelectedSource(0, type, 2 * getWidth(type));
  for (bool isHigh : {false, true}) {
    Step &step = addStep();
    step.sources.push_back(source);
    addSharedSources(step, 1);
    placePair(step.destination, 0, isHigh);
    source.field.shift += source.field.width;
  }
}

/// An f32 fused multiply-add whose sources and result may each be f16.
void Decoder::decodeMixed(StringRef name) {
  Step &step = addStep();
  for (unsigned index = 0; index < 3; ++index) {
    bool isHalf = selectHigh.take(index), isHigh = select.take(index);
    step.sources.push_back(getSource(index, isHalf ? Type::F16 : Type::F32));
    step.sources.back().field.shift = isHalf && isHigh ? 16 : 0;
  }
  if (name == "fma_mix_f32")
    return;
  step.destination.type = Type::F16;
  step.destination.field = getElement(name == "fma_mixhi_f16", 16);
}

void Decoder::splitOperands() {
  ArrayRef<Operand> rest = statement.getOperands();
  if (isScalar && operation->result == Type::Mask) {
    result = makeRegister(kSCC, 1);
  } else if (writesExec && !statement.getProcessor().isCDNA()) {
    result = makeRegister(kExec, 2);
  } else {
    result = statement.getOperand(0);
    if (operation->flag)
      flag = statement.getOperand(1);
    rest =
        rest.drop_front(std::min<size_t>(rest.size(), operation->flag ? 2 : 1));
  }
  operands.assign(rest.begin(), rest.end());
}

/// Decodes the instructions that reuse another's operation: `v_movrel*`,
/// `v_swap*`, `v_pk_mov` and `v_accvgpr_*` are moves, and `v_fma_mix*` is an
/// f32 fma.
bool Decoder::decodeSpecial(StringRef name) {
  bool isMixed = name.starts_with("fma_mix");
  uint8_t indexed = StringSwitch<uint8_t>(name)
                        .Case("movrels_b32", 0b0001)
                        .Case("movreld_b32", 0b1000)
                        .Case("movrelsd_b32", 0b1001)
                        .Default(0);
  bool isSwap = name == "swap_b32" || name == "swap_b16";
  if (!isMixed && !indexed && !isSwap && name != "pk_mov_b32" &&
      !name.starts_with("accvgpr_"))
    return false;
  operation = OperationTable::find(isMixed              ? "fma_f32"
                                   : name == "swap_b16" ? "mov_b16"
                                                        : "mov_b32");
  splitOperands();
  instruction.indexedOperands = indexed;
  if (isMixed) {
    decodeMixed(name);
  } else if (name == "pk_mov_b32") {
    selectHigh.take(0, 2);
    for (unsigned index = 0; index < 2; ++index) {
      Step &step = addStep();
      step.sources.push_back(getHalf(index, Type::F32, /*isHigh=*/false));
      step.sources.back().type = Type::U32;
      step.destination.reg += index;
    }
  } else {
    decodePlain();
    if (isSwap && !operands.empty()) {
      std::swap(result, operands[0]);
      decodePlain();
    }
  }
  return true;
}

bool Decoder::decode() {
  StringRef stem = statement.getName();
  isScalar = stem.consume_front("s_") || stem.consume_front("v_s_");
  if (isScalar ? !stem.contains("f16") && !stem.contains("f32")
               : !stem.consume_front("v_dual_") && !stem.consume_front("v_"))
    return false;
  if (statement.getName().starts_with("s_"))
    instruction.kind = InstructionClass::Scalar;
  instruction.dpp = takeDPP(statement);

  std::string name = stem.str();
  auto replace = [&](StringRef from, StringRef to) {
    size_t position = name.find(from);
    if (position != std::string::npos)
      name.replace(position, from.size(), to);
    return position != std::string::npos;
  };
  replace("_nc_", "_");
  replace("_num_", "_");
  writesExec = replace("cmpx_", "cmp_");

  if (!decodeSpecial(name)) {
    bool isPacked = stem.starts_with("pk_") && replace("pk_", "");
    operation = OperationTable::find(name);
    if (!operation)
      return false;
    splitOperands();
    if (isPacked)
      decodePacked();
    else if (operation->shape == Shape::Pack)
      decodePack();
    else if (operation->shape == Shape::Unpack)
      decodeUnpack();
    else
      decodePlain();
  }
  if (!select.isExhausted() || !selectHigh.isExhausted() ||
      !negateLow.isExhausted() || !negateHigh.isExhausted())
    statement.reject("this use of op_sel or neg is not implemented");
  return true;
}

InstructionPtr decodeVector(Statement &statement) {
  if (!statement.getName().starts_with("v_") &&
      !statement.getName().starts_with("s_"))
    return nullptr;
  auto instruction = std::make_unique<VectorInstruction>();
  if (!Decoder(statement, *instruction).decode())
    return nullptr;
  return instruction;
}

InstructionPtr decodeDual(Statement &first, Statement &second) {
  auto instruction = std::make_unique<VectorInstruction>();
  if (!Decoder(first, *instruction).decode() ||
      !Decoder(second, *instruction).decode())
    return nullptr;
  assert(instruction->steps.size() == 2 && "each half is one step");
  return instruction;
}

} // namespace qdq::emulator
