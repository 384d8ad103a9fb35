//===- Traffic.h - The bytes that a kernel must move ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_REPORT_TRAFFIC_H
#define QDQ_COMPILER_REPORT_TRAFFIC_H

#include "QDQ/Dialect/Plan/Plan.h"

namespace qdq {

/// The bytes of the results of `kernel` and of the elements that it needs of
/// its arguments, at typical sizes. A gather counts only the rows that it
/// takes.
double estimateTraffic(plan::KernelOp kernel);

} // namespace qdq

#endif // QDQ_COMPILER_REPORT_TRAFFIC_H
