//===- PlanTest.h - Runs hand-written plans on each device ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_UNITTESTS_RUNTIME_PLANS_PLANTEST_H
#define QDQ_UNITTESTS_RUNTIME_PLANS_PLANTEST_H

#include "QDQ/Runtime/Session.h"
#include "unittests/Runtime/TestSupport.h"

namespace qdq {

using Ints = std::vector<int>;

/// A vector of i32, which is what kernels.c computes on.
Tensor makeVector(const Ints &values);
Ints toInts(const Tensor &tensor);
HostInput onHost(const Tensor &tensor);
llvm::MutableArrayRef<uint8_t> asBytes(Ints &values);

/// Gives up on the whole test program if `value` is an error.
template <typename T>
T take(llvm::Expected<T> value) {
  if (!value)
    llvm::reportFatalUsageError(value.takeError());
  return std::move(*value);
}

inline testing::AssertionResult succeeds(llvm::Error error) {
  if (error)
    return testing::AssertionFailure() << toString(std::move(error));
  return testing::AssertionSuccess();
}

/// Reads a plan from its `members`, which leave out the version and the target.
/// Its weights are the i32s 10, 20, 30 and 40.
llvm::Expected<Bundle> readPlan(llvm::StringRef members,
                                llvm::StringRef target);

/// `text` with the first `from` changed to `to`.
std::string edit(llvm::StringRef text, llvm::StringRef from,
                 llvm::StringRef to);

/// Runs on the CPU and the emulator, or on HIP's gfx942 if the environment has
/// QDQ_TEST_HIP.
class PlanTest : public testing::TestWithParam<DeviceKind> {
protected:
  std::shared_ptr<Device> open();
  /// Replaces `session`. The plan is written and read again on its way.
  void load(llvm::StringRef members);

  /// The first output, or else the error as a test failure.
  Ints run(llvm::ArrayRef<Ints> inputs);
  llvm::Error tryRun(llvm::ArrayRef<Ints> inputs);
  /// An output that the session keeps.
  Ints getKept(unsigned index);

  std::shared_ptr<Device> device = open();
  std::unique_ptr<Session> session;
};

} // namespace qdq

#endif // QDQ_UNITTESTS_RUNTIME_PLANS_PLANTEST_H
