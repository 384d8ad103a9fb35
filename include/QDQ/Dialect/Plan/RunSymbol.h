//===- RunSymbol.h - The symbol that numbers the runs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_RUNSYMBOL_H
#define QDQ_DIALECT_PLAN_RUNSYMBOL_H

#include "llvm/ADT/StringRef.h"

namespace qdq::plan {

/// What `irregular.run_number` becomes. The host sets it before each run, so it
/// reaches a kernel as any size does.
constexpr llvm::StringLiteral kRunSymbol = "%run number";

} // namespace qdq::plan

#endif // QDQ_DIALECT_PLAN_RUNSYMBOL_H
