//===- Addressing.h - Where vector memory instructions point --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_INSTRUCTIONS_MEMORY_ADDRESSING_H
#define QDQ_EMULATOR_INSTRUCTIONS_MEMORY_ADDRESSING_H

#include "emulator/Instructions/Wave.h"

namespace qdq::emulator {

/// The families of instructions, each with its own way to form an address.
enum class Encoding { Global, Scratch, Flat, Buffer, LDS };

/// Which lanes' addresses are in which memory. A buffer instruction's lanes may
/// be out of range: those load zero and store nothing.
struct Spaces {
  LaneMask global = 0;
  LaneMask lds = 0;
  LaneMask scratch = 0;
  /// Lanes that are in range for only some of their words.
  LaneMask partial = 0;
};

class Addressing {
public:
  /// `vector` is the index of the operand with each lane's address or offset.
  /// `scalar` is the index of the first operand that the lanes share, such as a
  /// base address or a buffer descriptor.
  Addressing(Statement &statement, Encoding encoding, unsigned vector,
             unsigned scalar);

  /// Fills in the addresses of `access`, for the bytes `extra` further on.
  Spaces resolve(Wave &wave, LaneMask lanes, uint32_t extra,
                 MemoryAccess &access) const;

  bool isIndexed() const { return vector.isVector(); }

  Encoding encoding;
  int32_t offset;

private:
  Spaces resolveBuffer(Wave &wave, LaneMask lanes, uint32_t extra,
                       MemoryAccess &access) const;

  Operand vector;
  ScalarSource scalar;
  unsigned descriptor = 0;
  bool hasIndex = false;
  bool hasOffset = false;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_INSTRUCTIONS_MEMORY_ADDRESSING_H
