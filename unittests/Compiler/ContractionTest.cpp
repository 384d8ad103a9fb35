//===- ContractionTest.cpp - Compiled contractions against a plain loop ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Emulator/Emulator.h"
#include "QDQ/Pipelines/Compile.h"
#include "QDQ/Pipelines/Registration.h"

#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "gtest/gtest.h"

#include <random>

using namespace mlir;
using namespace qdq;

namespace {
/// One spatial dimension of a convolution.
struct Window {
  int64_t size = 1, kernel = 1, stride = 1, dilation = 1, before = 0, after = 0;

  int64_t getPadded() const { return before + size + after; }
  int64_t getOutputs() const {
    return (getPadded() - (kernel - 1) * dilation - 1) / stride + 1;
  }
};

/// x[batch, group, channel, h, w] * w[group, filter, channel, kh, kw]. With
/// windows of one element it is a matmul.
struct Problem {
  int64_t batch = 1, groups = 1, channels = 1, filters = 1;
  Window h, w;
  Tensor input, inputZero, weights, weightZeros;
  bool hasConstantWeights = false;

  TensorSpec getResultSpec() const {
    return {ElementType::I32,
            {batch, groups, filters, h.getOutputs(), w.getOutputs()}};
  }
  Tensor compute() const;
  std::string getSource() const;
};

class ContractionTest : public testing::TestWithParam<const char *> {
protected:
  int64_t choose(std::initializer_list<int64_t> options) {
    return options.begin()[random() % options.size()];
  }
  Tensor createCodes(ElementType type, ArrayRef<int64_t> shape);
  void check(Problem problem, unsigned number);

  /// A longer run than CI's sets QDQ_CONTRACTIONS.
  static unsigned getCount() {
    const char *count = std::getenv("QDQ_CONTRACTIONS");
    return count ? std::stoi(count) : 12;
  }

  std::seed_seq seed{GetParam(), GetParam() + strlen(GetParam())};
  std::mt19937 random{seed};
};
} // namespace

Tensor Problem::compute() const {
  Tensor result(getResultSpec());
  int64_t next = 0;
  auto sum = [&](int64_t image, int64_t filter, int64_t y, int64_t x) {
    int64_t total = 0, tap = filter * channels * h.kernel * w.kernel;
    for (int64_t channel = 0; channel < channels; ++channel)
      for (int64_t ky = 0; ky < h.kernel; ++ky)
        for (int64_t kx = 0; kx < w.kernel; ++kx, ++tap) {
          int64_t row = y * h.stride + ky * h.dilation - h.before;
          int64_t column = x * w.stride + kx * w.dilation - w.before;
          if (row < 0 || row >= h.size || column < 0 || column >= w.size)
            continue;
          int64_t at =
              ((image * channels + channel) * h.size + row) * w.size + column;
          total += (input.getInteger(at) - inputZero.getInteger(0)) *
                   (weights.getInteger(tap) - weightZeros.getInteger(filter));
        }
    return total;
  };
  for (int64_t image = 0; image < batch * groups; ++image)
    for (int64_t filter = 0; filter < filters; ++filter)
      for (int64_t y = 0; y < h.getOutputs(); ++y)
        for (int64_t x = 0; x < w.getOutputs(); ++x)
          result.setBits(next++,
                         sum(image, image % groups * filters + filter, y, x));
  return result;
}

static std::string getType(const TensorSpec &spec) {
  std::string type = "tensor<";
  for (int64_t size : spec.shape)
    type += std::to_string(size) + "x";
  return type + "i" + std::to_string(getBitWidth(spec.elementType)) + ">";
}

static StringRef getSignedness(const Tensor &tensor) {
  return isSignedInteger(tensor.getElementType()) ? "signed" : "unsigned";
}

std::string Problem::getSource() const {
  std::string arguments, constants;
  auto declare = [&](StringRef name, const Tensor &tensor, bool isConstant) {
    std::string type = getType(tensor.getSpec());
    if (isConstant)
      constants +=
          llvm::formatv("%{0} = arith.constant dense<\"0x{1}\"> : {2}\n", name,
                        llvm::toHex(tensor.unpack()), type);
    else
      arguments += llvm::formatv(", %{0}: {1} {{qdq.signedness = \"{2}\"}",
                                 name, type, getSignedness(tensor));
  };
  declare("x", input, false);
  declare("xz", inputZero, hasConstantWeights);
  declare("w", weights, hasConstantWeights);
  declare("wz", weightZeros, hasConstantWeights);

  TensorSpec padded = input.getSpec();
  padded.shape[3] = h.getPadded();
  padded.shape[4] = w.getPadded();
  std::string image =
      llvm::formatv("(n, g, c, y * {0} + ky * {1}, x * {2} + kx * {3})",
                    h.stride, h.dilation, w.stride, w.dilation);
  std::string padding =
      llvm::formatv("low[0, 0, 0, {0}, {1}] high[0, 0, 0, {2}, {3}]", h.before,
                    w.before, h.after, w.after);
  constexpr const char *kSource = R"(
    func.func @main({0}) -> {1} {{
      {2}
      %zero = tensor.extract %xz[] : {3}
      %padded = tensor.pad %x {4} {{
      ^bb0(%0: index, %1: index, %2: index, %3: index, %4: index):
        tensor.yield %zero : i{5}
      } : {6} to {7}
      %zeros = arith.constant dense<0> : {1}
      %sums = qdq.contract {8} %padded zero_point %xz,
          {9} %w zero_point %wz map affine_map<{10} -> (g, f)> outs(%zeros)
          indexing_maps [affine_map<{10} -> {11}>,
                         affine_map<{10} -> (g, f, c, ky, kx)>,
                         affine_map<{10} -> (n, g, f, y, x)>]
          : ({7}, {3}, {12}, {13}, {1}) -> {1}
      return %sums : {1}
    })";
  return llvm::formatv(
      kSource, arguments.substr(2), getType(getResultSpec()), constants,
      getType(inputZero.getSpec()), padding,
      getBitWidth(input.getElementType()), getType(input.getSpec()),
      getType(padded), getSignedness(input), getSignedness(weights),
      "(n, g, f, y, x, c, ky, kx)", image, getType(weights.getSpec()),
      getType(weightZeros.getSpec()));
}

Tensor ContractionTest::createCodes(ElementType type, ArrayRef<int64_t> shape) {
  Tensor tensor({type, llvm::to_vector(shape)});
  for (int64_t i : llvm::seq(tensor.getNumElements()))
    tensor.setBits(i, random());
  return tensor;
}

/// Consecutive numbers go through the four pairs of signedness.
void ContractionTest::check(Problem problem, unsigned number) {
  auto chooseType = [](int64_t bits, bool isUnsigned) {
    return *parseElementType((isUnsigned ? "u" : "i") + std::to_string(bits));
  };
  ElementType lhs = chooseType(choose({8, 8, 8, 8, 4, 16}), number & 1);
  ElementType rhs = chooseType(choose({8, 8, 4}), number & 2);
  problem.hasConstantWeights = choose({1, 1, 0});
  problem.input =
      createCodes(lhs, {problem.batch, problem.groups, problem.channels,
                        problem.h.size, problem.w.size});
  problem.inputZero = createCodes(lhs, {});
  problem.weights =
      createCodes(rhs, {problem.groups, problem.filters, problem.channels,
                        problem.h.kernel, problem.w.kernel});
  problem.weightZeros = createCodes(rhs, {problem.groups, problem.filters});

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  std::string source = problem.getSource();
  SCOPED_TRACE(source.substr(source.find("%zero =")));
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source, &context);
  ASSERT_TRUE(module);
  FailureOr<Bundle> bundle = compile(*module, {GetParam()});
  ASSERT_TRUE(succeeded(bundle));

  std::vector<Tensor> arguments = {problem.input};
  if (!problem.hasConstantWeights)
    arguments.insert(arguments.end(),
                     {problem.inputZero, problem.weights, problem.weightZeros});
  llvm::Expected<std::vector<Tensor>> results =
      cantFail(emulator::load(*bundle))->run(arguments);
  ASSERT_TRUE(bool(results)) << toString(results.takeError());
  EXPECT_TRUE(results->front() == problem.compute()) << "case " << number;
}

TEST_P(ContractionTest, Matmuls) {
  // One, primes, and the neighbours of the sizes of tiles.
  auto chooseSize = [&] {
    return choose({1, 2, 7, 15, 16, 17, 31, 32, 33, 63, 64, 65, 97, 127, 128,
                   129, 255, 256, 257});
  };
  for (unsigned number : llvm::seq(getCount())) {
    Problem problem;
    problem.groups = choose({1, 1, 1, 3});
    problem.batch = chooseSize();
    problem.channels = chooseSize();
    problem.filters = chooseSize();
    check(problem, number);
  }
}

TEST_P(ContractionTest, Convolutions) {
  auto chooseWindow = [&] {
    Window window{1,
                  choose({1, 2, 3, 3, 5}),
                  choose({1, 1, 2, 3}),
                  choose({1, 1, 2}),
                  choose({0, 1, 2}),
                  choose({0, 1, 2})};
    window.size = (window.kernel - 1) * window.dilation + choose({1, 4, 7, 12});
    return window;
  };
  for (unsigned number : llvm::seq(getCount())) {
    Problem problem;
    problem.batch = choose({1, 2});
    problem.groups = choose({1, 1, 2, 8});
    problem.channels = choose({1, 3, 4, 8, 16, 17, 32});
    problem.filters = choose({1, 5, 16, 33});
    problem.h = chooseWindow();
    problem.w = chooseWindow();
    check(problem, number);
  }
}

INSTANTIATE_TEST_SUITE_P(Chips, ContractionTest,
                         testing::Values("gfx90a", "gfx942", "gfx950",
                                         "gfx1100", "gfx1201"),
                         [](const auto &info) { return info.param; });
