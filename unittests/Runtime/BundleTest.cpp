//===- BundleTest.cpp - Bundles in memory and on disk ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestSupport.h"

#include "QDQ/Runtime/Bundle.h"
#include "Support/Files.h"

#include "llvm/Support/FileSystem.h"

#include <cmath>

using namespace qdq;
using namespace llvm;

static Bundle makeBundle() {
  Bundle bundle;
  bundle.target = "gfx942";
  bundle.inputs = {{"вход/\"1\"", {ElementType::U4, {3}}}};
  bundle.outputs = {{"y", {ElementType::F32, {}}}};
  bundle.buffers = {{BufferRange::Kind::Input, 0, 0, 2},
                    {BufferRange::Kind::Output, 0, 0, 4},
                    {BufferRange::Kind::Weight, 0, 1, 2},
                    {BufferRange::Kind::Scratch, 0, 256, 16}};
  Launch &launch = bundle.launches.emplace_back();
  launch.kernel = "scale";
  launch.nodes = {"/layers.0/Mul", "bias"};
  launch.grid = {7, 2, 1};
  launch.block = {64, 1, 1};
  launch.arguments = {
      ScalarArgument{ElementType::I8, 0xFE}, BufferArgument{3},
      ScalarArgument{ElementType::F32, encodeElement(ElementType::F32, 0.1)},
      ScalarArgument{ElementType::F16,
                     encodeElement(ElementType::F16, -INFINITY)},
      ScalarArgument{ElementType::U64, UINT64_MAX}};
  bundle.code = std::vector<uint8_t>{1, 2, 3, 4};
  bundle.weights = std::vector<uint8_t>{5, 6, 7};
  return bundle;
}

static std::vector<uint8_t> packArguments(const Bundle &bundle) {
  const Launch &launch = bundle.launches[0];
  std::vector<uint64_t> words;
  for (const Argument &argument : launch.arguments) {
    const auto *scalar = std::get_if<ScalarArgument>(&argument);
    words.push_back(scalar ? scalar->bits
                           : 0x100 * std::get<BufferArgument>(argument).index);
  }
  SmallVector<uint8_t> packed;
  launch.packArguments(words, packed);
  return {packed.begin(), packed.end()};
}

TEST(Launch, AlignsArgumentsNaturally) {
  std::vector<uint8_t> expected = {
      0xFE, 0,    0,    0,    0,    0,    0,    0,    // i8
      0,    3,    0,    0,    0,    0,    0,    0,    // pointer
      0xCD, 0xCC, 0xCC, 0x3D, 0,    0xFC, 0,    0,    // f32, f16
      0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, // u64
  };
  EXPECT_EQ(packArguments(makeBundle()), expected);
}

namespace {
class BundleFolder : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_FALSE(sys::fs::createUniqueDirectory("qdq-bundle", parent));
    folder = (parent + "/model").str();
    cantFail(makeBundle().write(folder));
  }
  void TearDown() override {
    EXPECT_FALSE(sys::fs::remove_directories(parent));
  }

  std::string get(StringRef name) {
    return cantFail(readFile(folder + "/" + name))->getBuffer().str();
  }
  void put(StringRef name, StringRef contents) {
    cantFail(writeFile(folder + "/" + name, contents));
  }
  Error read() { return Bundle::read(folder).takeError(); }

  /// Makes the plan one that was written by hand.
  void removePlanHash() {
    std::string plan = get("plan.json");
    size_t start = plan.find("\"plan_hash\"");
    put("plan.json", plan.erase(start, plan.find('\n', start) - start));
  }

  /// Reads the bundle as it would be with `from` in its plan changed to `to`.
  Error readEdited(StringRef from, StringRef to) {
    std::string plan = get("plan.json"), edited = plan;
    put("plan.json", edited.replace(plan.find(from), from.size(), to));
    Error error = read();
    put("plan.json", plan);
    return error;
  }

  SmallString<128> parent;
  std::string folder;
};
} // namespace

TEST_F(BundleFolder, ReadsBackWhatWasWritten) {
  Bundle written = makeBundle(), bundle = cantFail(Bundle::read(folder));
  EXPECT_EQ(bundle.inputs[0].name, written.inputs[0].name);
  EXPECT_EQ(bundle.inputs[0].spec, written.inputs[0].spec);
  EXPECT_EQ(bundle.launches[0].grid, written.launches[0].grid);
  EXPECT_EQ(bundle.launches[0].nodes, written.launches[0].nodes);
  EXPECT_EQ(packArguments(bundle), packArguments(written));
  EXPECT_EQ(bundle.getScratchSize(), 272u);
  EXPECT_EQ(bundle.code.getBytes(), written.code.getBytes());
  EXPECT_EQ(bundle.weights.getBytes(), written.weights.getBytes());
}

TEST_F(BundleFolder, MayReplaceTheBundleThatItMaps) {
  Bundle bundle = makeBundle();
  bundle.weights = std::vector<uint8_t>(1 << 20, 9);
  cantFail(bundle.write(folder + "/"));
  bundle = cantFail(Bundle::read(folder));
  cantFail(bundle.write(folder));
  EXPECT_EQ(get("weights.bin"), std::string(1 << 20, 9));

  std::error_code code;
  sys::fs::directory_iterator entry(parent, code);
  EXPECT_EQ(entry.increment(code), sys::fs::directory_iterator());
}

TEST_F(BundleFolder, NeverReplacesOtherFiles) {
  put("notes.txt", "keep");
  EXPECT_TRUE(failsWith(makeBundle().write(folder), "holds 'notes.txt'"));
  EXPECT_TRUE(
      failsWith(makeBundle().write(folder + "/notes.txt"), "Not a directory"));
  EXPECT_EQ(get("notes.txt"), "keep");
}

TEST_F(BundleFolder, ReadsPlansSavedOnWindows) {
  Bundle bundle = makeBundle();
  bundle.inputs[0].name = "x";
  cantFail(bundle.write(folder));
  std::string utf8 = "\xEF\xBB\xBF", utf16 = "\xFF\xFE";
  for (char character : get("plan.json")) {
    utf8 += character == '\n' ? "\r\n" : std::string(1, character);
    utf16 += {character, '\0'};
  }
  for (const std::string &plan : {utf8, utf16}) {
    put("plan.json", plan);
    EXPECT_EQ(cantFail(Bundle::read(folder)).launches[0].kernel, "scale");
  }
}

TEST_F(BundleFolder, NamesTheDamagedFile) {
  put("weights.bin", "xyz");
  EXPECT_TRUE(failsWith(read(), "weights.bin' is damaged: it does not match"));
  put("weights.bin", "xy");
  EXPECT_TRUE(failsWith(read(), "weights.bin' is damaged: expected 3 bytes"));
  ASSERT_FALSE(sys::fs::remove(folder + "/kernels.hsaco"));
  EXPECT_TRUE(failsWith(read(), "kernels.hsaco': No such file"));
  put("plan.json", get("plan.json").substr(0, 100));
  EXPECT_TRUE(failsWith(read(), "plan.json: not valid JSON"));
  put("plan.json", std::string(1 << 20, '['));
  EXPECT_TRUE(failsWith(read(), "plan.json: nested more than"));
}

TEST_F(BundleFolder, NamesThePlaceOfABadPlan) {
  removePlanHash();
  const char *const edits[][3] = {
      {"\"format_version\": 2", "\"format_version\": 3, \"new\": 0",
       "format version 3, newer than the 2"},
      {"lds_bytes", "lds", "unknown key at plan.launches[0].lds"},
      {"u4", "int4", "element type such as i8 or f32 at plan.inputs[0].type"},
      {"[3]", "[-3]", "no negative dimension"},
      {"\"index\":0", "\"index\":1", "buffers[0]: expected an index below 1"},
      {"\"offset\":1,", "\"offset\":2,", "not fit in the 3 bytes of weights"},
      {"\"offset\":256", "\"offset\":9223372036854775807", "do not fit"},
      {"\"size\":4", "\"size\":257", "256 bytes of its padded output"},
      {"[7,2,1]", "[7,65536,1]", "1 to 65535 workgroups along y"},
      {"[7,2,1]", "[7,2]", "three sizes at plan.launches[0].grid"},
      {"[64,1,1]", "[64,0,1]", "a block of 1 to 1024 threads, but got 0"},
      {"\"buffer\":3", "\"buffer\":4", "a buffer index below 4, but got 4"},
      {"\"value\":-2", "\"value\":128", "integer that fits its type"},
  };
  for (const auto &[from, to, message] : edits)
    EXPECT_TRUE(failsWith(readEdited(from, to), message)) << to;
}
