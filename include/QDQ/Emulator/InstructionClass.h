//===- InstructionClass.h - What a profile counts apart -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_INSTRUCTIONCLASS_H
#define QDQ_EMULATOR_INSTRUCTIONCLASS_H

#include <cstdint>

namespace qdq::emulator {

enum class InstructionClass : uint8_t {
  Matrix,
  Vector,
  Scalar,
  /// Global, buffer and flat loads, stores and atomics.
  Global,
  LDS,
  Scratch,
  ScalarMemory,
  Branch,
  /// Waits, barriers, no-ops and hints.
  Wait,
};
constexpr unsigned kNumInstructionClasses =
    static_cast<unsigned>(InstructionClass::Wait) + 1;

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_INSTRUCTIONCLASS_H
