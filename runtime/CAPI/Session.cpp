//===- Session.cpp - Sessions and runs in the C API -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "runtime/CAPI/Support.h"
#include "runtime/Executor/ExclusiveUse.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace qdq;

Expected<std::unique_ptr<QDQSession>>
capi::createSession(const QDQModel &model) {
  auto result = std::make_unique<QDQSession>();
  if (Error error = Session::create(model.model).moveInto(result->session))
    return error;
  result->signature = model.signature;
  result->inputs.resize(model.signature->inputs.size());
  result->outputs.resize(model.signature->outputs.size());
  result->outputInfos = model.signature->outputs;
  return result;
}

QDQError *qdqSessionCreate(const QDQModel *model, QDQSession **session) {
  return capi::create(session, [&]() -> Expected<std::unique_ptr<QDQSession>> {
    if (!model)
      return makeError("expected a model");
    return capi::createSession(*model);
  });
}

void qdqSessionDestroy(QDQSession *session) { delete session; }

/// Runs `body` unless another thread is using `object`.
template <typename Object, typename Body>
static QDQError *useAlone(Object *object, const char *what, Body body) {
  return capi::guard([&]() -> Error {
    if (!object)
      return makeError("expected a {0}", what);
    runtime::ExclusiveUse use(object->isBusy);
    if (Error error = use.check())
      return error;
    return body();
  });
}

static Error checkCount(StringRef role, size_t expected, const void *given,
                        size_t count) {
  if (count == expected && (count == 0 || given))
    return Error::success();
  return makeError("expected {0} {1}s, but got {2}", expected, role,
                   given ? count : 0);
}

static ArrayRef<uint8_t> getBytes(const void *data, size_t size) {
  return {static_cast<const uint8_t *>(data), data ? size : 0};
}

static MutableArrayRef<uint8_t> getBytes(void *data, size_t size) {
  return {static_cast<uint8_t *>(data), data ? size : 0};
}

static Error bindInputs(QDQSession &session, const QDQInputBinding *inputs,
                        size_t count) {
  if (Error error = checkCount("input", session.inputs.size(), inputs, count))
    return error;
  for (auto [index, binding] : enumerate(session.inputs)) {
    const QDQInputBinding &given = inputs[index];
    if (given.shape && given.rank > kMaxRank)
      return makeError("expected a shape of at most {0} dimensions", kMaxRank);
    HostInput host{getBytes(given.data, given.byteSize)};
    if (given.shape)
      host.shape = ArrayRef(given.shape, given.rank);
    bool isLeftOut = !given.data && !given.shape && given.byteSize == 0 &&
                     session.signature->inputs[index].isState;
    if (given.buffer)
      binding = &given.buffer->buffer;
    else
      binding = isLeftOut ? InputBinding() : host;
  }
  return Error::success();
}

static void updateOutputInfos(QDQSession &session) {
  for (auto [index, port] : enumerate(session.session->getOutputs()))
    if (!port.isFixed())
      capi::setSpec(session.outputInfos[index],
                    session.session->getOutputSpec(index));
}

QDQError *qdqSessionRun(QDQSession *session, const QDQInputBinding *inputs,
                        size_t numInputs, const QDQOutputBinding *outputs,
                        size_t numOutputs) {
  return useAlone(session, "session", [&]() -> Error {
    if (Error error = bindInputs(*session, inputs, numInputs))
      return error;
    if (Error error =
            checkCount("output", session->outputs.size(), outputs, numOutputs))
      return error;
    for (auto [index, binding] : enumerate(session->outputs)) {
      const QDQOutputBinding &given = outputs[index];
      if (given.buffer)
        binding = &given.buffer->buffer;
      else if (given.data || given.capacity != 0)
        binding = getBytes(given.data, given.capacity);
      else
        binding = std::monostate();
    }

    Error error = session->session->run(session->inputs, session->outputs);
    updateOutputInfos(*session);
    for (const QDQOutputBinding &given : ArrayRef(outputs, numOutputs))
      if (given.buffer)
        capi::setSpec(given.buffer->info, given.buffer->buffer.getSpec());
    return error;
  });
}

QDQError *qdqSessionInferOutputs(QDQSession *session,
                                 const QDQInputBinding *inputs,
                                 size_t numInputs) {
  return useAlone(session, "session", [&]() -> Error {
    if (Error error = bindInputs(*session, inputs, numInputs))
      return error;
    Error error = session->session->inferOutputs(session->inputs);
    updateOutputInfos(*session);
    return error;
  });
}

const QDQTensorInfo *qdqSessionGetOutput(const QDQSession *session,
                                         size_t index) {
  return index < session->outputInfos.size() ? &session->outputInfos[index]
                                             : nullptr;
}

QDQError *qdqSessionReadOutput(QDQSession *session, size_t index, void *data,
                               size_t byteSize) {
  return useAlone(session, "session", [&]() -> Error {
    if (index >= session->outputs.size())
      return makeError("expected an output index below {0}, but got {1}",
                       session->outputs.size(), index);
    if (const Buffer *kept = session->session->getOutput(index))
      return kept->read(getBytes(data, byteSize));
    return makeError("no run has left output '{0}' in the session, or a later "
                     "one failed while it wrote there",
                     session->outputInfos[index].name);
  });
}

QDQError *qdqSessionReset(QDQSession *session) {
  return useAlone(session, "session",
                  [&] { return session->session->reset(); });
}

static_assert(QDQProfileTable == unsigned(ProfileFormat::Table) &&
                  QDQProfileJSON == unsigned(ProfileFormat::JSON),
              "QDQProfileFormat must mirror ProfileFormat");

QDQError *qdqSessionProfile(QDQSession *session, const QDQInputBinding *inputs,
                            size_t numInputs, QDQProfileFormat format,
                            const char **text) {
  return useAlone(session, "session", [&]() -> Error {
    if (!text)
      return makeError("expected a place for the result");
    *text = nullptr;
    if (unsigned(format) > QDQProfileJSON)
      return makeError("expected a QDQProfileFormat, but got {0}", int(format));
    if (Error error = bindInputs(*session, inputs, numInputs))
      return error;
    if (Error error =
            session->session->profile(session->inputs, ProfileFormat(format))
                .moveInto(session->profile))
      return error;
    *text = session->profile.c_str();
    return Error::success();
  });
}

/// Binds memory that must have exactly the size of its port.
template <typename Memory, typename Bind>
static Error bindExactly(StringRef role, ArrayRef<Port> ports,
                         ArrayRef<QDQTensorInfo> infos, const Memory *memory,
                         size_t count, Bind bind) {
  if (Error error = checkCount(role, ports.size(), memory, count))
    return error;
  for (auto [index, port] : enumerate(ports)) {
    if (!port.isFixed())
      return makeError("{0} '{1}' is {2}, which needs qdqSessionRun", role,
                       port.name, port.describeType());
    auto bytes = getBytes(memory[index].data, memory[index].byteSize);
    if (bytes.size() != infos[index].byteSize)
      return makeError("expected {0} bytes for {1} '{2}' ({3}), but got {4}",
                       infos[index].byteSize, role, port.name, port.spec,
                       bytes.size());
    bind(index, bytes);
  }
  return Error::success();
}

QDQError *qdqModelRun(QDQModel *model, const QDQInput *inputs, size_t numInputs,
                      const QDQOutput *outputs, size_t numOutputs) {
  return useAlone(model, "model", [&]() -> Error {
    if (!model->ownSession)
      if (Error error = capi::createSession(*model).moveInto(model->ownSession))
        return error;
    QDQSession &own = *model->ownSession;
    if (Error error = bindExactly("input", own.session->getInputs(),
                                  own.signature->inputs, inputs, numInputs,
                                  [&](size_t index, ArrayRef<uint8_t> bytes) {
                                    own.inputs[index] = HostInput{bytes};
                                  }))
      return error;
    if (Error error =
            bindExactly("output", own.session->getOutputs(),
                        own.signature->outputs, outputs, numOutputs,
                        [&](size_t index, MutableArrayRef<uint8_t> bytes) {
                          own.outputs[index] = bytes;
                        }))
      return error;
    return own.session->run(own.inputs, own.outputs);
  });
}
