//===- Cpu.h - The instruction sets of the CPU back end -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_CPU_H
#define QDQ_SUPPORT_CPU_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace qdq {

/// An instruction set that kernels can be compiled for.
struct Cpu {
  /// The fastest way to add products of small integers to 32-bit sums.
  enum class Dot {
    /// Plain vector arithmetic on pairs of 16-bit integers.
    Portable,
    /// `vpmaddwd`, on the same pairs.
    Words,
    /// `vpdpbusd`, on four unsigned and four signed bytes.
    Bytes
  };

  /// The target id, such as `cpu:avx2`.
  llvm::StringLiteral name;
  /// LLVM's names of the features that it uses, separated by commas.
  llvm::StringLiteral features;
  int64_t vectorBytes;
  int64_t vectorRegisters;
  Dot dot;

  /// The 32-bit elements of a vector register.
  int64_t getLanes() const { return vectorBytes / 4; }
  /// The host's architecture, then each of `features`.
  std::vector<std::string> getRequirements() const;
};

/// Those of the host's architecture, fastest first.
llvm::ArrayRef<Cpu> getCpus();

/// Whether `target` is `cpu` or starts with `cpu:`, and so names no GPU.
inline bool isCpuTarget(llvm::StringRef target) {
  return target.split(':').first == "cpu";
}

/// Finds a target id. Plain `cpu` is the fastest that this host can run.
llvm::Expected<const Cpu &> lookUpCpu(llvm::StringRef target);

/// Names each of the `requirements` that this host lacks.
llvm::Error checkHost(llvm::ArrayRef<std::string> requirements);

} // namespace qdq

#endif // QDQ_SUPPORT_CPU_H
