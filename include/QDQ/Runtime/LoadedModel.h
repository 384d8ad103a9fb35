//===- LoadedModel.h - A model that is ready to run -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_LOADEDMODEL_H
#define QDQ_RUNTIME_LOADEDMODEL_H

#include "QDQ/Runtime/Bundle.h"

namespace qdq {

/// A model that runs on tensors in host memory: a `Session`, or the reference.
/// It may run many times, but on one thread at a time.
class LoadedModel {
public:
  virtual ~LoadedModel();

  llvm::ArrayRef<Port> getInputs() const { return inputs; }
  llvm::ArrayRef<Port> getOutputs() const { return outputs; }

  /// Computes the outputs from one tensor for each input.
  llvm::Expected<std::vector<Tensor>> run(llvm::ArrayRef<Tensor> arguments);

  /// Like `run`, on the caller's memory: a pointer to the bytes of each input
  /// and each output, whose shapes must be fixed. An output may overlap nothing
  /// else. On the CPU, this neither allocates nor copies.
  virtual llvm::Error runInPlace(llvm::ArrayRef<const void *> arguments,
                                 llvm::ArrayRef<void *> results);

  /// Warms up, runs repeatedly for about a second, and returns the median time
  /// of a run in milliseconds.
  llvm::Expected<double> benchmark(llvm::ArrayRef<Tensor> arguments);

protected:
  LoadedModel(std::vector<Port> inputs, std::vector<Port> outputs)
      : inputs(std::move(inputs)), outputs(std::move(outputs)) {}

  /// Fails unless `runInPlace` has a pointer for each port, and knows its size.
  llvm::Error checkPointers(size_t numInputs, size_t numOutputs) const;

  /// `run`, once the arguments are known to match the inputs.
  virtual llvm::Expected<std::vector<Tensor>>
  execute(llvm::ArrayRef<Tensor> arguments) = 0;

  /// The milliseconds that one more run takes, after `execute` has been given
  /// the same arguments. By default, the wall time of `execute`.
  virtual llvm::Expected<double> timeRun(llvm::ArrayRef<Tensor> arguments);

private:
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

} // namespace qdq

#endif // QDQ_RUNTIME_LOADEDMODEL_H
