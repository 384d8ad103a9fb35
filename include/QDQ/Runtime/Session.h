//===- Session.h - Runs a model -------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_SESSION_H
#define QDQ_RUNTIME_SESSION_H

#include "QDQ/Runtime/Bindings.h"
#include "QDQ/Runtime/Model.h"
#include "QDQ/Runtime/Profile.h"

#include <atomic>

namespace qdq {

namespace runtime {
class Executor;
} // namespace runtime

struct SessionOptions {
  /// Turns profiling on: a run on `Tensor`s is repeated a few times, and this
  /// is then called with the median time of each launch.
  std::function<void(llvm::StringRef kernel, double milliseconds)> onProfile;
};

/// The scratch memory, the state and the stream that runs of a model need.
/// Sessions run independently. Each serves one thread at a time: a call that
/// finds it busy fails.
class Session final : public LoadedModel {
public:
  static llvm::Expected<std::unique_ptr<Session>>
  create(std::shared_ptr<const Model> model, SessionOptions options = {});
  /// Loads a model that has this one session.
  static llvm::Expected<std::unique_ptr<Session>>
  create(std::shared_ptr<Device> device, const Bundle &bundle,
         SessionOptions options = {});
  ~Session() override;

  const std::shared_ptr<const Model> &getModel() const { return model; }

  using LoadedModel::run;
  /// Runs the model to its end. It allocates only when a size grows, and the
  /// CPU computes in the host memory that it is given. An output may share
  /// memory only with an input that the bundle makes its alias.
  ///
  /// After a failure the outputs hold nothing useful, and the session is still
  /// usable. Its state is as it was, or else the next run asks for a `reset`.
  llvm::Error run(llvm::ArrayRef<InputBinding> inputs,
                  llvm::ArrayRef<OutputBinding> outputs);
  llvm::Error runInPlace(llvm::ArrayRef<const void *> arguments,
                         llvm::ArrayRef<void *> results) override;

  /// Works out the shapes that a run on `inputs` would give the outputs, for
  /// `getOutputSpec`. It reads no element.
  llvm::Error inferOutputs(llvm::ArrayRef<InputBinding> inputs);
  /// As of the last `run` or `inferOutputs`. A dimension that is not known yet
  /// is `Port::kDynamic`.
  const TensorSpec &getOutputSpec(unsigned index) const;
  /// An output that the last run left in the session, as every state is; or
  /// else null. It lasts until the next run.
  const Buffer *getOutput(unsigned index) const;

  /// Of the last run.
  RunTraffic getTraffic() const;

  /// Forgets the state.
  llvm::Error reset();

  /// Repeats a run on `inputs` for about half a second, and gives the median
  /// time of each launch. The session's state and outputs stay as they are.
  llvm::Expected<std::vector<LaunchTime>>
  timeLaunches(llvm::ArrayRef<InputBinding> inputs);
  /// Those times as text; or on the emulator, the counts of one run.
  llvm::Expected<std::string> profile(llvm::ArrayRef<InputBinding> inputs,
                                      ProfileFormat format);

private:
  Session(std::shared_ptr<const Model> model, SessionOptions options);

  llvm::Expected<std::vector<Tensor>>
  execute(llvm::ArrayRef<Tensor> arguments) override;
  llvm::Expected<double> timeRun(llvm::ArrayRef<Tensor> arguments) override;
  /// Gives `options.onProfile` the times of a run on the bindings below.
  llvm::Error notifyProfile();

  std::shared_ptr<const Model> model;
  SessionOptions options;
  std::unique_ptr<runtime::Executor> executor;
  std::atomic<bool> isBusy = false;

  /// For the ways to run that are given no bindings.
  std::vector<InputBinding> inputBindings;
  std::vector<OutputBinding> outputBindings;
  /// The arguments of `timeRun`, which it uploads once after each `execute`.
  std::vector<Buffer> timedInputs;
};

} // namespace qdq

#endif // QDQ_RUNTIME_SESSION_H
