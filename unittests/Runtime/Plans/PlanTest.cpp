//===- PlanTest.cpp - Runs hand-written plans on each device --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PlanTest.h"

#include "QDQ/Emulator/Emulator.h"
#include "Support/Files.h"
#include "runtime/Bundle/PlanJson.h"

using namespace qdq;
using namespace llvm;

Tensor qdq::makeVector(const Ints &values) {
  Tensor tensor({ElementType::I32, {int64_t(values.size())}});
  copy(values, tensor.getMutableValues<int>().begin());
  return tensor;
}

Ints qdq::toInts(const Tensor &tensor) { return tensor.getValues<int>().vec(); }

HostInput qdq::onHost(const Tensor &tensor) {
  return {tensor.getBytes(), tensor.getShape()};
}

MutableArrayRef<uint8_t> qdq::asBytes(Ints &values) {
  return {reinterpret_cast<uint8_t *>(values.data()),
          values.size() * sizeof(int)};
}

std::string qdq::edit(StringRef text, StringRef from, StringRef to) {
  return text.str().replace(text.find(from), from.size(), to);
}

static Expected<Bundle> parse(StringRef text) {
  FileRecords files;
  Expected<Bundle> bundle = parsePlan(text, files);
  if (!bundle)
    return bundle;
  bundle->weights = makeVector({10, 20, 30, 40}).takeBytes();
  if (Error error = bundle->verify())
    return error;
  return bundle;
}

Expected<Bundle> qdq::readPlan(StringRef members, StringRef target) {
  return parse((R"({"format_version": 2, "target": ")" + target + R"(", )" +
                members + "}")
                   .str());
}

std::shared_ptr<Device> PlanTest::open() {
  DeviceOptions options{GetParam()};
  options.target = GetParam() == DeviceKind::Cpu ? "cpu" : "gfx942";
  options.threads = 2;
  options.openEmulator = [](StringRef target, unsigned threads) {
    return emulator::createDevice(target, {threads});
  };
  return take(openDevice(options));
}

void PlanTest::load(StringRef members) {
  bool isCpu = GetParam() == DeviceKind::Cpu;
  std::string text;
  raw_string_ostream os(text);
  printPlan(take(readPlan(members, isCpu ? "cpu" : "gfx942")), os);
  Bundle bundle = take(parse(text));
  bundle.code = take(readFile(isCpu ? QDQ_KERNELS "/kernels.so"
                                    : QDQ_KERNELS "/kernels.hsaco"));
  session = take(Session::create(device, bundle));
}

Error PlanTest::tryRun(ArrayRef<Ints> inputs) {
  return session->run(to_vector(map_range(inputs, makeVector))).takeError();
}

Ints PlanTest::run(ArrayRef<Ints> inputs) {
  auto outputs = session->run(to_vector(map_range(inputs, makeVector)));
  if (outputs)
    return toInts(outputs->front());
  ADD_FAILURE() << toString(outputs.takeError());
  return {};
}

Ints PlanTest::getKept(unsigned index) {
  const Buffer *buffer = session->getOutput(index);
  EXPECT_TRUE(buffer);
  return buffer ? toInts(take(buffer->read())) : Ints();
}

static std::vector<DeviceKind> getKinds() {
  if (std::getenv("QDQ_TEST_HIP"))
    return {DeviceKind::Hip};
  return {DeviceKind::Cpu, DeviceKind::Emulator};
}

INSTANTIATE_TEST_SUITE_P(On, PlanTest, testing::ValuesIn(getKinds()),
                         [](const auto &info) {
                           return info.param == DeviceKind::Hip   ? "Hip"
                                  : info.param == DeviceKind::Cpu ? "Cpu"
                                                                  : "Emulator";
                         });
