//===- Stopwatch.h - Times launches on made-up data -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_TUNING_STOPWATCH_H
#define QDQ_COMPILER_TUNING_STOPWATCH_H

#include "Compiler/Tuning/Contest.h"
#include "runtime/Devices/Stream.h"

namespace qdq {

/// Times the launches of one compiled module, outside of any model.
class Stopwatch {
public:
  /// Of `bundle`, only the code and its target matter.
  static llvm::Expected<Stopwatch> create(Device &device, const Bundle &bundle);

  /// The launches of one schedule. The sizes leave most of their grids empty.
  using Entrant = llvm::SmallVector<plan::LaunchOp, 2>;
  /// The milliseconds of each entrant. All take the tensors `operands`, at the
  /// sizes `values`.
  llvm::Expected<llvm::SmallVector<double>>
  race(llvm::ArrayRef<Entrant> entrants, mlir::TypeRange operands,
       const SymbolValues &values);

private:
  struct Call;

  explicit Stopwatch(Device &device) : device(&device) {}
  llvm::Expected<std::unique_ptr<runtime::Allocation>>
  makeTensor(mlir::Type type, const SymbolValues &values);
  llvm::Expected<double> time(llvm::ArrayRef<Call> calls, int64_t repeats);

  Device *device;
  std::unique_ptr<runtime::Code> code;
  std::unique_ptr<runtime::Stream> stream;
};

} // namespace qdq

#endif // QDQ_COMPILER_TUNING_STOPWATCH_H
