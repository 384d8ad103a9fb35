//===- Models.cpp - Loads models, and runs them from any thread -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <sys/mman.h>
#include <variant>

using namespace qdq::python;

namespace {
struct Model {
  Owner<QDQModel, qdqModelDestroy> handle;

  bool isOnGpu() const { return handle.get_deleter().isOnGpu; }
  void checkUsable() const {
    if (isOnGpu())
      checkGpuIsUsable();
  }
};

/// Host memory that can be made without the GIL, and then given to NumPy.
struct HostTensor {
  HostTensor(Shape shape, size_t size);

  HostTensor clone() const;
  /// The bytes and the shape.
  nb::object toPython() &&;

  Shape shape;
  size_t size;
  std::unique_ptr<void, Deleter<std::free>> data;
};

using Session = Owner<QDQSession, qdqSessionDestroy>;
using Result = std::variant<std::monostate, HostTensor, Buffer>;

/// Serves any number of threads. With no state, each run borrows a session of
/// its own, so that runs overlap. With a state they take turns at one.
class Runner {
public:
  explicit Runner(const Model &model);

  /// Each input is a `Buffer`, bytes with a shape, or None for a state that
  /// continues. Gives the same for each of the `wanted` outputs.
  nb::list run(const nb::list &inputs, const std::vector<size_t> &wanted,
               bool onDevice);
  /// Gives JSON, and leaves the state as it is.
  std::string profile(const nb::list &inputs);
  /// For each input, None or the state that the next run would continue from.
  nb::list readState();
  /// Takes what `readState` gives. All None resets the state.
  void writeState(const nb::list &values);

private:
  struct State {
    size_t input, output;
    /// Set once a run has left the state in the session.
    std::optional<std::pair<Shape, size_t>> shapeAndSize;
    /// From `writeState`, for the next run.
    std::optional<HostTensor> written;
  };

  class Loan;

  Session createSession() const;
  std::vector<Result> runOn(QDQSession *session,
                            const std::vector<QDQInputBinding> &inputs,
                            const std::vector<size_t> &wanted, bool onDevice);

  const Model &model;
  std::mutex mutex;
  std::vector<Session> idle;
  std::vector<State> states;
};

/// A session that one thread has to itself.
class Runner::Loan {
public:
  /// Binds the written states among the `inputs` that are left out.
  Loan(Runner &lender, std::vector<QDQInputBinding> &inputs);
  ~Loan();

  QDQSession *get() const { return session.get(); }

private:
  Runner &lender;
  /// Held throughout if there is a state.
  std::unique_lock<std::mutex> lock;
  Session session;
};

/// The inputs of a call as C takes them, with a hold on their memory.
struct Inputs {
  explicit Inputs(const nb::list &values);

  std::vector<QDQInputBinding> bindings;
  std::vector<std::pair<Bytes, Shape>> held;
};
} // namespace

HostTensor::HostTensor(Shape shape, size_t size)
    : shape(std::move(shape)), size(size) {
  // Kernels are fastest on whole cache lines. A large tensor gets fresh pages,
  // and faulting small ones in can take longer than computing it.
  constexpr size_t kLine = 64, kHugePage = 2 << 20;
  bool isHuge = size >= 2 * kHugePage;
  size_t unit = isHuge ? kHugePage : kLine, capacity = (size / unit + 1) * unit;
  data.reset(std::aligned_alloc(unit, capacity));
  if (!data)
    throw std::bad_alloc();
  if (isHuge)
    madvise(data.get(), capacity, MADV_HUGEPAGE);
}

HostTensor HostTensor::clone() const {
  HostTensor copy(shape, size);
  std::memcpy(copy.data.get(), data.get(), size);
  return copy;
}

nb::object HostTensor::toPython() && {
  nb::capsule owner(data.get(),
                    [](void *memory) noexcept { std::free(memory); });
  nb::ndarray<nb::array_api, uint8_t> bytes(data.release(), {size}, owner);
  return nb::make_tuple(bytes, shape);
}

static nb::list toPython(std::vector<Result> results) {
  nb::list list;
  for (Result &result : results)
    if (auto *tensor = std::get_if<HostTensor>(&result))
      list.append(std::move(*tensor).toPython());
    else if (auto *buffer = std::get_if<Buffer>(&result))
      list.append(std::move(*buffer));
    else
      list.append(nb::none());
  return list;
}

Runner::Runner(const Model &model) : model(model) {
  const QDQModel *handle = model.handle.get();
  for (size_t input = 0; input < qdqModelGetNumInputs(handle); ++input)
    if (int output = qdqModelGetStateOutput(handle, input); output >= 0)
      states.push_back({input, size_t(output)});
  model.checkUsable();
  RuntimeCall call;
  idle.push_back(createSession());
}

Session Runner::createSession() const {
  QDQSession *session;
  check(qdqSessionCreate(model.handle.get(), &session));
  return {session, {model.isOnGpu()}};
}

static bool isKnown(const QDQTensorInfo &info) {
  return std::none_of(info.shape, info.shape + info.rank,
                      [](int64_t size) { return size < 0; });
}

std::vector<Result> Runner::runOn(QDQSession *session,
                                  const std::vector<QDQInputBinding> &inputs,
                                  const std::vector<size_t> &wanted,
                                  bool onDevice) {
  check<InputError>(
      qdqSessionInferOutputs(session, inputs.data(), inputs.size()));

  std::vector<QDQOutputBinding> outputs(
      qdqModelGetNumOutputs(model.handle.get()));
  std::vector<Result> results(wanted.size());
  for (size_t place = 0; place < wanted.size(); ++place) {
    QDQOutputBinding &binding = outputs.at(wanted[place]);
    const QDQTensorInfo &info = *qdqSessionGetOutput(session, wanted[place]);
    if (onDevice) {
      const int64_t empty = 0;
      check(qdqBufferCreate(qdqModelGetDeviceHandle(model.handle.get()),
                            info.elementType, &empty, 1, &binding.buffer));
      results[place] = Buffer{{binding.buffer, {model.isOnGpu()}}};
    } else if (isKnown(info) && !info.isState) {
      auto &tensor =
          results[place].emplace<HostTensor>(getShape(info), info.byteSize);
      binding = {nullptr, tensor.data.get(), tensor.size};
    }
  }
  check(qdqSessionRun(session, inputs.data(), inputs.size(), outputs.data(),
                      outputs.size()));

  // The session kept the states, and the outputs whose size depends on data.
  for (size_t place = 0; place < wanted.size(); ++place) {
    if (!std::holds_alternative<std::monostate>(results[place]))
      continue;
    const QDQTensorInfo &info = *qdqSessionGetOutput(session, wanted[place]);
    auto &tensor =
        results[place].emplace<HostTensor>(getShape(info), info.byteSize);
    check(qdqSessionReadOutput(session, wanted[place], tensor.data.get(),
                               tensor.size));
  }
  return results;
}

/// A null shape would mean that none is given, even for a scalar.
static QDQInputBinding bindBytes(const void *data, size_t size,
                                 const Shape &shape) {
  static const int64_t noSizes = 0;
  return {nullptr, data, size, shape.empty() ? &noSizes : shape.data(),
          shape.size()};
}

Inputs::Inputs(const nb::list &values) {
  bindings.reserve(values.size());
  held.reserve(values.size());
  for (nb::handle value : values) {
    QDQInputBinding &binding = bindings.emplace_back();
    if (nb::isinstance<nb::tuple>(value)) {
      auto &[bytes, shape] =
          held.emplace_back(Bytes(value[0]), nb::cast<Shape>(value[1]));
      binding = bindBytes(bytes.data(), bytes.size(), shape);
    } else if (!value.is_none()) {
      binding.buffer = nb::cast<const Buffer &>(value).handle.get();
    }
  }
}

Runner::Loan::Loan(Runner &lender, std::vector<QDQInputBinding> &inputs)
    : lender(lender), lock(lender.mutex) {
  for (const State &state : lender.states) {
    QDQInputBinding &binding = inputs.at(state.input);
    if (const auto &tensor = state.written;
        tensor && !binding.buffer && !binding.shape)
      binding = bindBytes(tensor->data.get(), tensor->size, tensor->shape);
  }
  if (!lender.idle.empty()) {
    session = std::move(lender.idle.back());
    lender.idle.pop_back();
  }
  if (lender.states.empty())
    lock.unlock();
  if (!session)
    session = lender.createSession();
}

Runner::Loan::~Loan() {
  if (!lock)
    lock.lock();
  lender.idle.push_back(std::move(session));
}

nb::list Runner::run(const nb::list &values, const std::vector<size_t> &wanted,
                     bool onDevice) {
  model.checkUsable();
  Inputs inputs(values);
  std::vector<Result> results;
  {
    RuntimeCall call;
    Loan session(*this, inputs.bindings);
    results = runOn(session.get(), inputs.bindings, wanted, onDevice);
    // The session forgets these shapes if a later run is refused.
    for (State &state : states) {
      const QDQTensorInfo &info =
          *qdqSessionGetOutput(session.get(), state.output);
      state.shapeAndSize = {getShape(info), info.byteSize};
      state.written.reset();
    }
  }
  return toPython(std::move(results));
}

std::string Runner::profile(const nb::list &values) {
  model.checkUsable();
  Inputs inputs(values);
  const QDQInputBinding *bindings = inputs.bindings.data();
  size_t count = inputs.bindings.size();

  RuntimeCall call;
  Loan session(*this, inputs.bindings);
  check<InputError>(qdqSessionInferOutputs(session.get(), bindings, count));
  const char *json;
  check(
      qdqSessionProfile(session.get(), bindings, count, QDQProfileJSON, &json));
  return json;
}

nb::list Runner::readState() {
  std::vector<Result> results(qdqModelGetNumInputs(model.handle.get()));
  if (!states.empty()) {
    model.checkUsable();
    RuntimeCall call;
    std::lock_guard lock(mutex);
    for (const State &state : states) {
      if (state.written) {
        results[state.input] = state.written->clone();
      } else if (const auto &kept = state.shapeAndSize) {
        auto &tensor =
            results[state.input].emplace<HostTensor>(kept->first, kept->second);
        check(qdqSessionReadOutput(idle.front().get(), state.output,
                                   tensor.data.get(), tensor.size));
      }
    }
  }
  return toPython(std::move(results));
}

void Runner::writeState(const nb::list &values) {
  if (states.empty())
    return;
  std::vector<State> fresh;
  for (const State &state : states) {
    fresh.push_back({state.input, state.output});
    nb::object value = values[state.input];
    if (value.is_none())
      continue;
    Bytes bytes(value[0]);
    HostTensor &tensor =
        fresh.back().written.emplace(nb::cast<Shape>(value[1]), bytes.size());
    std::memcpy(tensor.data.get(), bytes.data(), bytes.size());
  }

  RuntimeCall call;
  std::lock_guard lock(mutex);
  check(qdqSessionReset(idle.front().get()));
  for (size_t index = 0; index < states.size(); ++index) {
    states[index].shapeAndSize.reset();
    states[index].written = std::move(fresh[index].written);
  }
}

static Model load(const Bundle &bundle, const Device &device) {
  if (device.isGpu())
    checkGpuIsUsable();
  RuntimeCall call;
  QDQModel *handle;
  check(qdqModelLoadBundle(bundle.handle.get(), device.handle.get(), &handle));
  return {{handle, {device.isGpu()}}};
}

/// The name, element type, shape and statehood of each input or output.
template <auto GetPort>
static nb::list describePorts(const Model &model) {
  nb::list ports;
  while (const QDQTensorInfo *port =
             GetPort(model.handle.get(), ports.size())) {
    nb::list shape;
    for (size_t axis = 0; axis < port->rank; ++axis)
      shape.append(port->dimensionNames[axis]
                       ? nb::cast(port->dimensionNames[axis])
                       : nb::cast(port->shape[axis]));
    ports.append(nb::make_tuple(port->name, int(port->elementType), shape,
                                port->isState != 0));
  }
  return ports;
}

void qdq::python::bindModels(nb::module_ &module) {
  nb::class_<Model>(module, "Model")
      .def_static("load", load)
      .def_prop_ro("inputs", describePorts<qdqModelGetInput>)
      .def_prop_ro("outputs", describePorts<qdqModelGetOutput>)
      .def("set_seed",
           [](const Model &self, uint64_t seed) {
             qdqModelSetSeed(self.handle.get(), seed);
           })
      .def("get_state_output", [](const Model &self, size_t input) {
        return qdqModelGetStateOutput(self.handle.get(), input);
      });

  nb::class_<Runner>(module, "Runner")
      .def(nb::init<const Model &>(), nb::keep_alive<1, 2>())
      .def("run", &Runner::run)
      .def("profile", &Runner::profile)
      .def("read_state", &Runner::readState)
      .def("write_state", &Runner::writeState);
}
