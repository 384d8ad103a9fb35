//===- SizeTable.h - Keeps growing sizes out of a launch ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_BUILDER_SIZETABLE_H
#define QDQ_CONVERSION_LINALGTOGPU_BUILDER_SIZETABLE_H

#include "Analysis/GrowingSymbols.h"
#include "Emit/Kernel.h"

namespace qdq {

/// Has a `gpu.func` load its growing sizes from a table, in place of taking
/// them as arguments. If its grid grows too, the workgroups past that return at
/// once. A HIP graph fixes arguments and grids, and can then serve many tokens.
void moveSizesToTable(EmittedKernel &kernel, const GrowingSymbols &growing);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_SIZETABLE_H
