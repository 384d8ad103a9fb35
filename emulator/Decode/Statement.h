//===- Statement.h - An instruction as LLVM prints it ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_DECODE_STATEMENT_H
#define QDQ_EMULATOR_DECODE_STATEMENT_H

#include "emulator/Decode/Numbers.h"

#include "llvm/ADT/SmallVector.h"

namespace qdq::emulator {

/// All registers share one numbering. Scalar ones keep their hardware codes.
enum Register : uint16_t {
  kFlatScratch = 102,
  kVCC = 106,
  kTrapTemporary = 108,
  kM0 = 124,
  kExec = 126,
  kSCC = 128,
  /// Takes the writes to `null`.
  kDiscard = 130,
  kFirstVector = 256,
  kFirstAccumulator = 512,
  kNumRegisters = 768,
};

/// Where LDS and scratch appear among flat addresses. Each spans 4 GiB.
constexpr uint64_t kSharedAperture = uint64_t(1) << 48;
constexpr uint64_t kPrivateAperture = uint64_t(2) << 48;

struct Operand {
  /// `off` and `null` are absent: they read as zero. An integer is an inline
  /// constant, and a literal is the 32 bits that follow the instruction.
  enum class Kind : uint8_t { Absent, Register, Integer, Literal, Real };

  Kind kind = Kind::Absent;
  bool negate = false;
  bool absolute = false;
  bool signExtend = false;
  /// Spelled `v1.h`.
  bool highHalf = false;
  uint16_t reg = kDiscard;
  uint16_t numRegisters = 0;
  int64_t integer = 0;
  double real = 0;

  bool isRegister() const { return kind == Kind::Register; }
  bool isVector() const { return reg >= kFirstVector; }

  /// The bits of a constant that is read as `type`.
  uint64_t getBits(Type type) const;
};

/// The parsed text of an instruction. A decoder takes the modifiers that it
/// implements; one that is left over makes the instruction unsupported.
class Statement {
public:
  Statement(llvm::StringRef text, uint32_t firstWord,
            const Processor &processor);

  /// The mnemonic, without suffixes such as `_e32` or `_dpp`.
  llvm::StringRef getName() const { return name; }
  bool hasEncodingSuffix() const { return hasSuffix; }
  /// The encoding's low 16 bits, for immediates that print symbolically.
  uint16_t getImmediate() const { return immediate; }
  const Processor &getProcessor() const { return processor; }

  llvm::ArrayRef<Operand> getOperands() const { return operands; }
  /// Rejects the statement if there is no such operand.
  Operand getOperand(unsigned index);
  /// The first of `count` vector registers, or a rejection.
  unsigned getVector(unsigned index, unsigned count = 1);

  /// The value of `name:value` or `name(value)`; empty for a bare flag.
  std::optional<llvm::StringRef> take(llvm::StringRef name);
  bool takeFlag(llvm::StringRef name) { return take(name).has_value(); }
  std::optional<int64_t> takeInteger(llvm::StringRef name);
  /// Packs a list such as `op_sel:[1,0,1]`, first element lowest.
  std::optional<unsigned> takeList(llvm::StringRef name, unsigned bitsEach = 1);
  void ignoreModifiers() { modifiers.clear(); }

  void reject(const llvm::Twine &reason);
  /// Why the statement cannot be executed, or empty.
  std::string getProblem() const;

private:
  const Processor &processor;
  llvm::StringRef name;
  bool hasSuffix = false;
  uint16_t immediate;
  llvm::SmallVector<Operand, 6> operands;
  llvm::SmallVector<std::pair<llvm::StringRef, llvm::StringRef>, 6> modifiers;
  std::string problem;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_DECODE_STATEMENT_H
