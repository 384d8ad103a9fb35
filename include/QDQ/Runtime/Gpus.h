//===- Gpus.h - The machine's AMD GPUs ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_GPUS_H
#define QDQ_RUNTIME_GPUS_H

#include "QDQ/Runtime/NoGpuError.h"

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>
#include <vector>

namespace qdq {

/// A GPU that HIP sees.
struct Gpu {
  /// HIP's number for it: the 1 of `hip:1`.
  unsigned index = 0;
  /// The product's name.
  std::string name;
  /// A target id such as `gfx942:sramecc+:xnack-`.
  std::string target;
  /// Whether its memory is the host's, as in an APU.
  bool isIntegrated = false;

  /// The target id without its settings.
  llvm::StringRef getChip() const {
    return llvm::StringRef(target).split(':').first;
  }
  /// Whether QDQ compiles for its chip.
  bool isSupported() const;
  /// Whether it runs code that was built for `bundleTarget`. A setting that is
  /// left open, as `gfx942` leaves `xnack`, suits a GPU either way.
  bool runs(llvm::StringRef bundleTarget) const;
};

/// Loads HIP and lists its GPUs. Where there are none, a `NoGpuError` says why.
llvm::Expected<std::vector<Gpu>> listGpus();

/// The first GPU that runs code for `target`, or that QDQ supports if `target`
/// is empty. Integrated GPUs come last. An `index` narrows the choice to that
/// GPU.
llvm::Expected<Gpu> chooseGpu(std::optional<unsigned> index = std::nullopt,
                              llvm::StringRef target = "");

} // namespace qdq

#endif // QDQ_RUNTIME_GPUS_H
