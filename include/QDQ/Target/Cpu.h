//===- Cpu.h - The instruction sets of the CPU back end -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_CPU_H
#define QDQ_TARGET_CPU_H

#include "QDQ/Support/Host.h"

#include <vector>

namespace qdq {

/// Multiplies two vectors of small integers, and sums neighbouring products.
struct DotInstruction {
  enum class Sum {
    /// Adds the products in each 32-bit lane to an accumulator.
    Accumulated,
    /// Gives the sum of each pair of products, in twice the operands' width.
    Pairs,
    /// The same, but the sum saturates: 255 * 127 + 255 * 127 gives 32767.
    SaturatedPairs
  };

  /// LLVM's name for it, without `llvm.x86.`.
  llvm::StringLiteral intrinsic;
  Sum sum;
};

/// An instruction set that kernels can be compiled for.
struct Cpu {
  /// The target id, such as `cpu:avx2`.
  llvm::StringLiteral name;
  /// LLVM's names of the features that it uses, separated by commas.
  llvm::StringLiteral features;
  int64_t vectorBytes;
  int64_t vectorRegisters;
  /// For unsigned times signed bytes, or null.
  const DotInstruction *byteDot;
  /// For signed 16-bit integers, or null.
  const DotInstruction *wordDot;
  /// Whether its usual cores add in twice as many pipes as they multiply in.
  bool hasSpareAdders = false;

  /// Whether kernels keep to what LLVM can compile for any architecture.
  bool isPortable() const { return features.empty(); }
  /// Whether one instruction adds products of any bytes to 32-bit sums.
  bool accumulatesBytes() const {
    return byteDot && byteDot->sum == DotInstruction::Sum::Accumulated;
  }
  /// The 32-bit elements of a vector register.
  int64_t getLanes() const { return vectorBytes / 4; }
  /// The host's architecture, then each of `features`.
  std::vector<std::string> getRequirements() const;
};

/// Those of the host's architecture, fastest first.
llvm::ArrayRef<Cpu> getCpus();

/// Finds a target id. Plain `cpu` is the fastest that this host can run.
llvm::Expected<const Cpu &> lookUpCpu(llvm::StringRef target);

} // namespace qdq

#endif // QDQ_TARGET_CPU_H
