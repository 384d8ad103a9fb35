//===- Statement.cpp - An instruction as LLVM prints it -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Decode/Statement.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

namespace qdq::emulator {

uint64_t Operand::getBits(Type type) const {
  if (kind == Kind::Real) {
    if (getWidth(type) == 64)
      return bit_cast<uint64_t>(real);
    auto value = static_cast<float>(real);
    if (type == Type::BF16)
      return asBits(value) >> 16;
    return getWidth(type) == 16 ? encodeF16(value) : asBits(value);
  }
  if (kind != Kind::Literal)
    return integer;
  // A literal has 32 bits. It is sign-extended for i64, is the high half of an
  // f64, and is otherwise zero-extended.
  if (type == Type::I64)
    return static_cast<int32_t>(integer);
  uint64_t bits = static_cast<uint32_t>(integer);
  return type == Type::F64 ? bits << 32 : bits;
}

static bool parseRegister(StringRef text, Operand &operand) {
  operand.highHalf = text.consume_back(".h");
  text.consume_back(".l");

  bool isHigh = text.consume_back("_hi");
  bool isHalf = isHigh || text.consume_back("_lo");
  auto [special, count] = StringSwitch<std::pair<unsigned, unsigned>>(text)
                              .Case("vcc", {kVCC, 2})
                              .Case("exec", {kExec, 2})
                              .Case("flat_scratch", {kFlatScratch, 2})
                              .Case("m0", {kM0, 1})
                              .Case("src_scc", {kSCC, 1})
                              .Default({0, 0});
  if (count != 0) {
    operand.reg = special + isHigh;
    operand.numRegisters = isHalf ? 1 : count;
    return true;
  }

  unsigned base = 0;
  if (text.consume_front("v"))
    base = kFirstVector;
  else if (text.consume_front("a"))
    base = kFirstAccumulator;
  else if (text.consume_front("ttmp"))
    base = kTrapTemporary;
  else if (!text.consume_front("s"))
    return false;
  auto [firstText, lastText] = text.trim("[]").split(':');
  uint8_t first;
  if (firstText.getAsInteger(10, first))
    return false;
  uint8_t last = first;
  if (!lastText.empty() && lastText.getAsInteger(10, last))
    return false;
  operand.reg = base + first;
  operand.numRegisters = last - first + 1;
  return true;
}

static bool unwrap(StringRef &text, StringRef prefix, StringRef suffix) {
  if (!text.starts_with(prefix) || !text.drop_front().ends_with(suffix))
    return false;
  text = text.drop_front(prefix.size()).drop_back(suffix.size());
  return true;
}

static bool parseConstant(StringRef text, Operand &operand) {
  if (text == "src_shared_base" || text == "src_private_base") {
    operand.kind = Operand::Kind::Integer;
    operand.integer =
        text == "src_shared_base" ? kSharedAperture : kPrivateAperture;
    return true;
  }
  if (text.contains('.')) {
    operand.kind = Operand::Kind::Real;
    return !text.getAsDouble(operand.real);
  }
  bool isNegative = text.consume_front("-");
  bool isLiteral = !isNegative && text.starts_with("0x");
  uint64_t magnitude;
  if (text.getAsInteger(0, magnitude))
    return false;
  operand.kind = isLiteral ? Operand::Kind::Literal : Operand::Kind::Integer;
  operand.integer = isNegative ? -magnitude : magnitude;
  return true;
}

static std::optional<Operand> parseOperand(StringRef text) {
  Operand operand;
  operand.signExtend = unwrap(text, "sext(", ")");
  bool isNumber = text.size() > 1 && text[1] >= '0' && text[1] <= '9';
  operand.negate =
      unwrap(text, "neg(", ")") || (!isNumber && text.consume_front("-"));
  operand.absolute = unwrap(text, "|", "|");
  // Marks a literal that could have been an inline constant.
  unwrap(text, "lit(", ")");

  if (text == "off" || text == "null")
    return operand;
  if (parseRegister(text, operand)) {
    operand.kind = Operand::Kind::Register;
    return operand;
  }
  if (parseConstant(text, operand))
    return operand;
  return std::nullopt;
}

/// Removes the first word. Brackets may hold spaces and commas.
static StringRef takeWord(StringRef &text) {
  size_t end = 0;
  for (int depth = 0; end < text.size(); ++end) {
    char c = text[end];
    depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    if (depth <= 0 && (c == ' ' || c == ','))
      break;
  }
  StringRef word = text.take_front(end);
  text = text.drop_front(end).ltrim(", ");
  return word;
}

Statement::Statement(StringRef text, uint32_t firstWord,
                     const Processor &processor)
    : processor(processor), name(takeWord(text)), immediate(firstWord) {
  for (StringRef suffix : {"_dpp", "_sdwa", "_e32", "_e64"})
    hasSuffix |= name.consume_back(suffix);
  while (!text.empty()) {
    StringRef word = takeWord(text);
    if (std::optional<Operand> operand = parseOperand(word)) {
      operands.push_back(*operand);
      continue;
    }
    size_t end = word.find_first_of(":(");
    modifiers.emplace_back(word.substr(0, end), word.substr(end).trim(":()[]"));
  }
}

Operand Statement::getOperand(unsigned index) {
  if (index < operands.size())
    return operands[index];
  reject("an operand is of an unsupported kind");
  return {};
}

unsigned Statement::getVector(unsigned index, unsigned count) {
  Operand operand = getOperand(index);
  if (operand.isVector() && operand.numRegisters == count)
    return operand.reg;
  reject("expected operand " + Twine(index) + " to be " + Twine(count) +
         " vector registers");
  return kFirstVector;
}

std::optional<StringRef> Statement::take(StringRef name) {
  auto *found = find_if(
      modifiers, [&](const auto &modifier) { return modifier.first == name; });
  if (found == modifiers.end())
    return std::nullopt;
  StringRef value = found->second;
  modifiers.erase(found);
  return value;
}

std::optional<int64_t> Statement::takeInteger(StringRef name) {
  std::optional<StringRef> text = take(name);
  if (!text)
    return std::nullopt;
  int64_t value = 0;
  if (text->getAsInteger(0, value))
    reject("expected '" + name + "' to be a number");
  return value;
}

std::optional<unsigned> Statement::takeList(StringRef name, unsigned bitsEach) {
  std::optional<StringRef> text = take(name);
  if (!text)
    return std::nullopt;
  unsigned packed = 0;
  for (char digit : reverse(*text))
    if (digit != ',')
      packed = packed << bitsEach | (digit - '0');
  return packed;
}

void Statement::reject(const Twine &reason) {
  if (problem.empty())
    problem = reason.str();
}

std::string Statement::getProblem() const {
  if (modifiers.empty() || !problem.empty())
    return problem;
  return ("'" + modifiers.front().first + "' is not implemented").str();
}

} // namespace qdq::emulator
