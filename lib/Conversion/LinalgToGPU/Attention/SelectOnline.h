//===- SelectOnline.h - Picks the schedule of attention -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_ATTENTION_SELECTONLINE_H
#define QDQ_CONVERSION_LINALGTOGPU_ATTENTION_SELECTONLINE_H

#include "Analysis/Attention.h"
#include "Conversion/LinalgToGPU/Builder/Variants.h"
#include "QDQ/Target/Chip.h"

namespace qdq {

/// The `plan.online` schedule that the model of time expects to be fastest, or
/// for symbolic sizes two variants.
mlir::Attribute selectOnline(const Chip &chip, const Attention &attention);

/// Why a variant of the attention's schedule is as it is.
std::string explainOnline(const Chip &chip, const Attention &attention,
                          const Variant &variant);

/// Schedules that give a lane ever less to hold than the variant, and still fit
/// the rest of the plan. There are none if the user gave the schedule.
llvm::SmallVector<mlir::Attribute>
listLighterSchedules(const Chip &chip, const Attention &attention,
                     const Variant &variant);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_ATTENTION_SELECTONLINE_H
