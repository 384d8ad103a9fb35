//===- MemoryTest.cpp - Buffers, aliases, state and sessions --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PlanTest.h"

#include "Support/Files.h"
#include "runtime/Devices/Stream.h"

#include <thread>

using namespace qdq;
using namespace llvm;

/// y = x + 1
static constexpr StringLiteral kIncrement = R"(
  "symbols": [{"name": "n"}],
  "values": [{"name": "bytes", "op": "mul", "lhs": "n", "rhs": 4}],
  "inputs": [{"name": "x", "type": "i32", "shape": ["n"]}],
  "outputs": [{"name": "y", "type": "i32", "shape": ["n"]}],
  "aliases": [],
  "buffers": [{"kind": "input", "size": "bytes"},
              {"kind": "output", "size": "bytes"}],
  "launches": [{"kernel": "add", "grid": ["n", 1, 1], "block": [1, 1, 1],
    "arguments": [{"buffer": 0}, {"type": "i32", "value": 1}, {"buffer": 1}]}])";

TEST_P(PlanTest, TensorsStayOnTheDevice) {
  load(kIncrement);
  Buffer ping = take(Buffer::create(device, makeVector({1, 2}))), pong(device);
  ASSERT_TRUE(succeeds(session->run({&ping}, {&pong})));
  DeviceAddress addresses[] = {ping.getAddress(), pong.getAddress()};
  ASSERT_TRUE(succeeds(session->run({&pong}, {&ping})));
  ASSERT_TRUE(succeeds(session->run({&ping}, {&pong})));
  EXPECT_EQ(toInts(take(pong.read())), (Ints{4, 5}));
  EXPECT_EQ(ping.getAddress(), addresses[0]);
  EXPECT_EQ(pong.getAddress(), addresses[1]);

  Buffer zeros = take(Buffer::create(device, {ElementType::I32, {100}}));
  ASSERT_TRUE(succeeds(session->run({&zeros}, {&pong})));
  EXPECT_EQ(toInts(take(pong.read())), Ints(100, 1));
  EXPECT_FALSE(session->getOutput(0));
  ASSERT_TRUE(succeeds(session->run({&pong}, {{}})));
  EXPECT_EQ(getKept(0), Ints(100, 2));
}

TEST_P(PlanTest, FollowsTheCallersHostMemory) {
  load(R"(
    "inputs": [{"name": "x", "type": "i32", "shape": [1]}],
    "outputs": [{"name": "y", "type": "i32", "shape": [1]}],
    "buffers": [{"kind": "input", "size": 4}, {"kind": "output", "size": 4}],
    "launches": [{"kernel": "add", "grid": [1, 1, 1], "block": [1, 1, 1],
      "arguments": [{"buffer": 0}, {"type": "i32", "value": 1}, {"buffer": 1}]}]
  )");
  Ints cells(3);
  auto increment = [&](int from, int to) {
    return session->runInPlace({&cells[from]}, {&cells[to]});
  };
  for (auto [from, to] : {std::pair(0, 1), {0, 1}, {0, 2}, {1, 2}, {2, 0}})
    ASSERT_TRUE(succeeds(increment(from, to)));
  EXPECT_EQ(cells, (Ints{3, 1, 2}));

  MutableArrayRef<uint8_t> bytes = asBytes(cells);
  EXPECT_TRUE(failsWith(
      session->run({HostInput{bytes.take_back(4)}}, {bytes.take_front(3)}),
      "needs 4 bytes, but was given 3"));
  // Other devices compute on copies.
  for (int round = 0; round < 2 && GetParam() == DeviceKind::Cpu; ++round)
    EXPECT_TRUE(failsWith(increment(2, 2), "overlaps"));
}

TEST_P(PlanTest, UsesMemoryThatTheCallerOwns) {
  load(kIncrement);
  Buffer owner = take(Buffer::create(device, {ElementType::I32, {64}}));
  Buffer view = take(
      Buffer::wrap(device, {ElementType::I32, {0}}, owner.getAddress(), 256));
  Tensor fits = makeVector(Ints(64, 1)), large = makeVector(Ints(65));
  ASSERT_TRUE(succeeds(session->run({onHost(fits)}, {&view})));
  EXPECT_EQ(toInts(take(owner.read())), Ints(64, 2));
  EXPECT_TRUE(failsWith(session->run({onHost(large)}, {&view}),
                        "output 'y' needs 260 bytes, but was given 256"));
  EXPECT_TRUE(failsWith(session->run({&owner}, {&view}), "overlaps"));
}

TEST_P(PlanTest, RefusesTheWrongBuffers) {
  load(kIncrement);
  Buffer x = take(Buffer::create(device, makeVector({1, 2})));
  Buffer floats(device), foreign(open());
  EXPECT_TRUE(failsWith(session->run({&floats}, {&x}), "but got 0xf32"));
  EXPECT_TRUE(failsWith(session->run({&foreign}, {&x}), "another device"));
  EXPECT_TRUE(failsWith(session->run({&x}, {&foreign}), "another device"));
  EXPECT_TRUE(failsWith(session->run({{}}, {&x}), "a tensor for input 'x'"));
  EXPECT_TRUE(
      failsWith(session->run({&x}, {&x}), "output 'y' overlaps input 'x'"));
  EXPECT_TRUE(failsWith(x.write({1, 2, 3}), "expected 8 bytes"));
  EXPECT_EQ(toInts(take(x.read())), (Ints{1, 2}));
}

TEST_P(PlanTest, AnAliasMayShareItsInputsMemory) {
  load(edit(kIncrement, "[],", R"([{"input": 0, "output": 0}],)"));
  Buffer x = take(Buffer::create(device, makeVector({1, 2})));
  ASSERT_TRUE(succeeds(session->run({&x}, {&x})));
  EXPECT_EQ(toInts(take(x.read())), (Ints{2, 3}));
  EXPECT_EQ(run({{5}}), Ints{6});

  Ints host = {7, 8};
  int64_t size = 2;
  ASSERT_TRUE(succeeds(session->run({HostInput{asBytes(host), ArrayRef(size)}},
                                    {asBytes(host)})));
  EXPECT_EQ(host, (Ints{8, 9}));
}

/// present = concat(past, x), where x must be positive. It writes only the new
/// elements, as a KV cache's update does.
static constexpr StringLiteral kAppend = R"(
  "symbols": [{"name": "past"}, {"name": "n"}],
  "values": [{"name": "total", "op": "add", "lhs": "past", "rhs": "n"},
             {"name": "pastBytes", "op": "mul", "lhs": "past", "rhs": 4},
             {"name": "bytes", "op": "mul", "lhs": "n", "rhs": 4}],
  "inputs": [{"name": "past", "type": "i32", "shape": ["past"]},
             {"name": "x", "type": "i32", "shape": ["n"]}],
  "outputs": [{"name": "present", "type": "i32", "shape": ["total"]}],
  "aliases": [{"input": 0, "output": 0, "required": true}],
  "states": [],
  "buffers": [{"kind": "input", "index": 1, "size": "bytes"},
              {"kind": "output", "offset": "pastBytes", "size": "bytes"},
              {"kind": "input", "size": "pastBytes"},
              {"kind": "output", "size": "pastBytes"}],
  "checks": ["x is negative", "x is zero"],
  "launches": [{"kernel": "check", "grid": ["n", 1, 1], "block": [1, 1, 1],
                "arguments": [{"buffer": 0}, {"check": 0}, {"buffer": 1}]}],
  "programs": [{"name": "main",
                "steps": [{"copy": 2, "to": 3}, {"launch": 0}]}])";

TEST_P(PlanTest, ARequiredAliasStartsAsItsInput) {
  load(edit(kAppend, R"({"copy": 2, "to": 3}, )", ""));
  EXPECT_EQ(run({{1, 2}, {3}}), (Ints{1, 2, 3}));

  Buffer past = take(Buffer::create(device, makeVector({1}))), present(device);
  Tensor x = makeVector(Ints(99, 1));
  ASSERT_TRUE(succeeds(session->run({&past, onHost(x)}, {&present})));
  EXPECT_EQ(toInts(take(past.read())), Ints{1});
  // One buffer as both, which has to grow.
  ASSERT_TRUE(succeeds(session->run({&present, onHost(x)}, {&present})));
  EXPECT_EQ(toInts(take(present.read())), Ints(199, 1));
}

static std::string withState(StringRef plan) {
  return edit(plan, R"("states": [])",
              R"("states": [{"input": 0, "output": 0}])");
}

TEST_P(PlanTest, StateContinuesFromTheLastRun) {
  for (const char *aliases : {R"({"input": 0, "output": 0, "required": true})",
                              R"({"input": 0, "output": 0})", ""}) {
    SCOPED_TRACE(aliases);
    load(edit(withState(kAppend),
              R"({"input": 0, "output": 0, "required": true})", aliases));
    Ints expected;
    for (int token = 1; token <= 80; ++token) {
      Tensor x = makeVector({token});
      ASSERT_TRUE(succeeds(session->run({{}, onHost(x)}, {{}})));
      expected.push_back(token);
    }
    EXPECT_EQ(getKept(0), expected);

    // A state that is given replaces it, and one that is asked for is copied.
    Tensor past = makeVector({7}), x = makeVector({8});
    Ints host(2);
    Buffer buffer(device);
    ASSERT_TRUE(
        succeeds(session->run({onHost(past), onHost(x)}, {asBytes(host)})));
    ASSERT_TRUE(succeeds(session->run({{}, onHost(x)}, {&buffer})));
    EXPECT_EQ(host, (Ints{7, 8}));
    EXPECT_EQ(toInts(take(buffer.read())), (Ints{7, 8, 8}));

    ASSERT_TRUE(succeeds(session->reset()));
    EXPECT_FALSE(session->getOutput(0));
    ASSERT_TRUE(succeeds(session->run({{}, onHost(x)}, {{}})));
    EXPECT_EQ(getKept(0), Ints{8});
  }
}

TEST_P(PlanTest, StateStartsAsZeros) {
  load(edit(withState(kAppend), R"("past"})", R"("past", "min": 2})"));
  Tensor x = makeVector({5});
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(succeeds(session->run({{}, onHost(x)}, {{}})));
    EXPECT_EQ(getKept(0), (Ints{0, 0, 5}));
    EXPECT_EQ(run({{1, 2}, {3}}), (Ints{1, 2, 3}));
    ASSERT_TRUE(succeeds(session->reset()));
  }
}

TEST_P(PlanTest, AFailedRunKeepsTheStateOrSaysSo) {
  Tensor good = makeVector({1}), bad = makeVector({-1});
  auto step = [&](const Tensor &x) {
    return session->run({{}, onHost(x)}, {{}});
  };
  load(edit(withState(kAppend),
            R"({"input": 0, "output": 0, "required": true})", ""));
  ASSERT_TRUE(succeeds(step(good)));
  EXPECT_TRUE(failsWith(step(bad), "x is negative"));
  ASSERT_TRUE(succeeds(step(good)));
  EXPECT_EQ(getKept(0), (Ints{1, 1}));

  load(withState(kAppend));
  ASSERT_TRUE(succeeds(step(good)));
  // Arguments that are refused spoil nothing.
  Ints small(1);
  EXPECT_TRUE(failsWith(session->run({{}, onHost(good)}, {asBytes(small)}),
                        "needs 8 bytes"));
  EXPECT_TRUE(failsWith(step(bad), "x is negative"));
  EXPECT_TRUE(failsWith(step(good), "state input 'past'; reset the session"));
  ASSERT_TRUE(succeeds(session->reset()));
  ASSERT_TRUE(succeeds(step(good)));
  EXPECT_EQ(getKept(0), Ints{1});
}

TEST_P(PlanTest, SessionsShareAModelButNotTheirState) {
  load(withState(kAppend));
  auto work = [model = session->getModel()](int token) {
    std::unique_ptr<Session> own = take(Session::create(model));
    Tensor x = makeVector(Ints(4, token));
    for (int round = 0; round < 20; ++round)
      EXPECT_TRUE(succeeds(own->run({{}, onHost(x)}, {{}})));
    EXPECT_EQ(toInts(take(own->getOutput(0)->read())), Ints(80, token));
  };
  session.reset();
  std::vector<std::thread> threads;
  for (int token = 1; token <= 4; ++token)
    threads.emplace_back(work, token);
  for (std::thread &thread : threads)
    thread.join();
}

TEST_P(PlanTest, ASessionThatIsBusyRefusesAnotherThread) {
  load(kIncrement);
  SessionOptions options;
  int calls = 0;
  options.onProfile = [&](StringRef kernel, double) {
    ++calls;
    std::thread([&] {
      EXPECT_TRUE(failsWith(tryRun({{1}}), "in use by another thread"));
      EXPECT_TRUE(failsWith(session->reset(), "in use by another thread"));
    }).join();
  };
  session = take(Session::create(session->getModel(), options));
  EXPECT_EQ(run({{1}}), Ints{2});
  EXPECT_EQ(run({{2}}), Ints{3});
  EXPECT_EQ(calls, 2);
}

TEST_P(PlanTest, TheEmulatorForgetsWhatTheLastRunLeft) {
  if (GetParam() != DeviceKind::Emulator)
    return;
  // Only a run with one element writes the scratch buffer before it is read.
  std::string plan = R"(
    "symbols": [{"name": "n"}],
    "inputs": [{"name": "x", "type": "i32", "shape": ["n"]}],
    "outputs": [{"name": "y", "type": "i32", "shape": [1]}],
    "buffers": [{"kind": "input", "size": 4}, {"kind": "scratch", "size": 4},
                {"kind": "output", "size": 4}],
    "launches": [
      {"kernel": "halve", "grid": ["n", 1, 1], "block": [1, 1, 1],
       "arguments": [{"buffer": 1}, {"type": "i8", "value": 1}, {"buffer": 2}]}],
    "programs": [
      {"name": "main", "steps": [
        {"if": [["n", "==", 1]], "then": ["fill"]}, {"launch": 0}]},
      {"name": "fill", "steps": [{"copy": 0, "to": 1}]}])";
  load(plan);
  EXPECT_EQ(run({{8}}), Ints{4});
  EXPECT_TRUE(failsWith(tryRun({Ints()}), "nothing wrote byte 0 of output"));
  EXPECT_TRUE(
      failsWith(tryRun({{8, 8}}), "scratch buffer 1, which nothing wrote"));
}

TEST(Model, TheCpuUsesTheBundlesOwnWeights) {
  Bundle bundle = take(readPlan(kIncrement, "cpu"));
  bundle.code = take(readFile(QDQ_KERNELS "/kernels.so"));
  MutableArrayRef<uint8_t> weights;
  bundle.weights = take(Blob::allocate(1000, weights));
  auto model = take(Model::load(take(openDevice({DeviceKind::Cpu})), bundle));
  EXPECT_EQ(model->getWeights().address,
            reinterpret_cast<DeviceAddress>(weights.data()));
}
