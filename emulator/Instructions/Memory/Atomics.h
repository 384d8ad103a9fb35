//===- Atomics.h - What atomic instructions compute -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_INSTRUCTIONS_MEMORY_ATOMICS_H
#define QDQ_EMULATOR_INSTRUCTIONS_MEMORY_ATOMICS_H

#include "emulator/Decode/Numbers.h"

namespace qdq::emulator {

struct Atomic {
  enum class Kind {
    Add,
    Subtract,
    ReverseSubtract,
    ClampedSubtract,
    ConditionalSubtract,
    Increment,
    Decrement,
    Min,
    Max,
    And,
    Or,
    Xor,
    MaskOr,
    Swap,
    CompareSwap,
  };

  /// From a mnemonic without its prefix, such as `umax_x2` or `add_rtn_f32`.
  static std::optional<Atomic> parse(llvm::StringRef name);

  /// The value that replaces `old`. `second` is the comparand, or `MaskOr`'s
  /// bits to set.
  uint64_t apply(uint64_t old, uint64_t data, uint64_t second) const;

  /// 16-bit floats come in pairs.
  unsigned getSize() const { return getWidth(type) == 64 ? 8 : 4; }
  bool hasSecondOperand() const {
    return kind == Kind::CompareSwap || kind == Kind::MaskOr;
  }

  Kind kind;
  Type type;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_INSTRUCTIONS_MEMORY_ATOMICS_H
