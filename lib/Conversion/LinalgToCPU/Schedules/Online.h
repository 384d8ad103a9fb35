//===- Online.h - The plan.online schedule on a CPU -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_SCHEDULES_ONLINE_H
#define QDQ_CONVERSION_LINALGTOCPU_SCHEDULES_ONLINE_H

#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"
#include "Emit/OnlineSoftmax.h"

namespace qdq {

/// A tile of up to this many rows reads keys and values where they lie. A
/// taller one first copies each block of them into the order that suits its
/// registers.
constexpr int64_t kMaxUnstagedRows = 8;

/// The sums that stay in registers: so many rows, by so many vectors.
constexpr int64_t kRegisterRows = 6;
inline int64_t getRegisterVectors(const Cpu &cpu) {
  return cpu.vectorRegisters / 8;
}

/// Goes along the keys, for `rows` rows in each work item.
void emitOnline(CPUBuilder &builder, const Attention &attention,
                plan::OnlineAttr schedule, int64_t rows);
/// Merges the splits, in a launch of its own.
void emitCombine(CPUBuilder &builder, const Attention &attention,
                 plan::OnlineAttr schedule);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_SCHEDULES_ONLINE_H
