//===- NoGpuError.h - Why no GPU is at hand -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_NOGPUERROR_H
#define QDQ_RUNTIME_NOGPUERROR_H

#include "llvm/Support/Error.h"

#include <string>

namespace qdq {

/// The machine has no GPU that QDQ can use, so a caller that would accept
/// another device should go on to it.
class NoGpuError : public llvm::ErrorInfo<NoGpuError> {
public:
  NoGpuError(std::string reason, bool isWorthANote)
      : reason(std::move(reason)), worthANote(isWorthANote) {}

  /// False on a machine that simply has no HIP or no GPU. True if the user may
  /// expect a GPU to be used: it is unsupported, say, or HIP is broken.
  bool isWorthANote() const { return worthANote; }

  void log(llvm::raw_ostream &os) const override { os << reason; }
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }
  static inline char ID; // NOLINT(readability-identifier-naming)

private:
  std::string reason;
  bool worthANote;
};

} // namespace qdq

#endif // QDQ_RUNTIME_NOGPUERROR_H
