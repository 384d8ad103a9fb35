//===- ExclusiveUse.h - Catches two threads in one session ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_EXECUTOR_EXCLUSIVEUSE_H
#define QDQ_RUNTIME_EXECUTOR_EXCLUSIVEUSE_H

#include "llvm/Support/Error.h"

#include <atomic>

namespace qdq::runtime {

/// Marks a session as busy for a scope, unless it already is. A mutex would
/// hide the mistake, and would hang a callback that uses its own session.
class ExclusiveUse {
public:
  explicit ExclusiveUse(std::atomic<bool> &isBusy)
      : isBusy(isBusy),
        isGranted(!isBusy.exchange(true, std::memory_order_acquire)) {}
  ExclusiveUse(const ExclusiveUse &) = delete;
  ~ExclusiveUse() {
    if (isGranted)
      isBusy.store(false, std::memory_order_release);
  }

  llvm::Error check() const {
    if (isGranted)
      return llvm::Error::success();
    return llvm::createStringError("the session is in use by another thread; "
                                   "give each thread a session of its own");
  }

private:
  std::atomic<bool> &isBusy;
  bool isGranted;
};

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_EXECUTOR_EXCLUSIVEUSE_H
