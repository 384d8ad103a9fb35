//===- Steering.h - The launches that may decide a read -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_DEVICES_STEERING_H
#define QDQ_RUNTIME_DEVICES_STEERING_H

#include "QDQ/Runtime/Plan.h"

#include "llvm/ADT/BitVector.h"

namespace qdq::runtime {

/// For each launch, whether a run may read a size or a condition after it. A
/// sample of such a launch's workgroups would change the rest of the run.
llvm::BitVector findSteeringLaunches(const BundlePlan &plan);

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_DEVICES_STEERING_H
