//===- VerifyTest.cpp - Verification of devices with planted faults -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Verify.h"

#include "QDQ/Pipelines/Registration.h"
#include "runtime/Tensors/Inputs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Parser/Parser.h"
#include "gtest/gtest.h"

using namespace mlir;
using namespace qdq;

/// Three layers, each of which adds a bias.
constexpr StringLiteral kQuantized = R"(
!real = tensor<1000xf32>
!code = tensor<1000xi8>
func.func @main(%x: !real) -> !real {
  %s = arith.constant dense<0.015625> : tensor<f32>
  %b1 = arith.constant dense<0.0> : !real loc("bias1")
  %y1 = arith.addf %x, %b1 : !real loc("add1")
  %q1 = qdq.quantize signed %y1 scale %s : (!real, tensor<f32>) -> !code loc("q1")
  %d1 = qdq.dequantize signed %q1 scale %s : (!code, tensor<f32>) -> !real
  %b2 = arith.constant dense<0.25> : !real loc("bias2")
  %y2 = arith.addf %d1, %b2 : !real loc("add2")
  %q2 = qdq.quantize signed %y2 scale %s : (!real, tensor<f32>) -> !code loc("q2")
  %d2 = qdq.dequantize signed %q2 scale %s : (!code, tensor<f32>) -> !real
  %b3 = arith.constant dense<0.5> : !real loc("bias3")
  %y3 = arith.addf %d2, %b3 : !real loc("add3")
  return %y3 : !real
})";

constexpr StringLiteral kFloat = R"(
!real = tensor<1000xf32>
func.func @main(%x: !real) -> !real {
  %b1 = arith.constant dense<1.0> : !real loc("bias1")
  %y1 = arith.addf %x, %b1 : !real loc("add1")
  %b2 = arith.constant dense<2.0> : !real loc("bias2")
  %y2 = arith.addf %y1, %b2 : !real loc("add2")
  %y3 = math.exp %y2 : !real loc("exp")
  return %y3 : !real
})";

namespace {
class VerifyTest : public testing::Test {
protected:
  VerifyTest() {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
  }

  /// Verifies a device that is right but for adding `error` to one bias.
  Verification plant(StringRef source, StringRef bias, float error,
                     bool exact = false) {
    Tensor input = makeRandomTensor({ElementType::F32, {1000}}, /*seed=*/1);
    auto device = [&](ModuleOp module) -> FailureOr<std::vector<Tensor>> {
      OwningOpRef<ModuleOp> faulty = module.clone();
      faulty->walk([&](arith::ConstantOp op) {
        auto name = dyn_cast<NameLoc>(op.getLoc());
        if (!name || name.getName() != bias)
          return;
        auto old = cast<DenseElementsAttr>(op.getValue());
        op.setValueAttr(DenseElementsAttr::get(
            old.getType(), old.getSplatValue<float>() + error));
      });
      return cantFail((*loadReference(*faulty))->run(input));
    };
    auto module = parseSourceString<ModuleOp>(source, &context);
    return *verifyOutputs(*module, input, *device(*module), device, {exact});
  }

  MLIRContext context;
};
} // namespace

TEST_F(VerifyTest, PassesADeviceThatIsRight) {
  Verification result = plant(kQuantized, "bias2", 0, /*exact=*/true);
  EXPECT_TRUE(result.passed);
  EXPECT_FALSE(result.layer);
}

TEST_F(VerifyTest, NamesTheLayerWithItsErrorInStepsAndDecibels) {
  Verification result = plant(kQuantized, "bias2", 3 * 0.015625);
  EXPECT_FALSE(result.passed);
  ASSERT_TRUE(result.layer);
  EXPECT_EQ(result.layer->name, "'add2', 'q2'");
  EXPECT_TRUE(result.layer->isInSteps);
  EXPECT_EQ(result.layer->maxError, 3);
  // The signal is uniform from -0.75 to 1.25.
  EXPECT_NEAR(*result.layer->decibels,
              10 * std::log10((1.0 / 3 + 0.0625) / std::pow(3 * 0.015625, 2)),
              0.3);
}

TEST_F(VerifyTest, FailsOneStepOnEveryCodeAsAWrongZeroPointGives) {
  Verification result = plant(kQuantized, "bias1", 0.015625);
  EXPECT_FALSE(result.passed);
  ASSERT_TRUE(result.layer);
  EXPECT_EQ(result.layer->name, "'add1', 'q1'");
}

TEST_F(VerifyTest, ExcusesAFewTiesUnlessExact) {
  Verification result = plant(kQuantized, "bias1", 2e-4);
  EXPECT_FALSE(result.outputs.front().agrees);
  EXPECT_TRUE(result.passed);
  ASSERT_TRUE(result.layer);
  EXPECT_EQ(result.layer->name, "'add1', 'q1'");
  EXPECT_FALSE(plant(kQuantized, "bias1", 2e-4, /*exact=*/true).passed);
}

TEST_F(VerifyTest, NamesTheOutputForAFaultAfterTheLastQuantize) {
  Verification result = plant(kQuantized, "bias3", 0.01);
  EXPECT_FALSE(result.passed);
  ASSERT_TRUE(result.layer);
  EXPECT_EQ(result.layer->name, "'output_0'");
}

TEST_F(VerifyTest, NamesANodeOfAFloatGraph) {
  for (float error : {0.01F, NAN}) {
    Verification result = plant(kFloat, "bias2", error);
    EXPECT_FALSE(result.passed);
    ASSERT_TRUE(result.layer);
    EXPECT_EQ(result.layer->name, "'add2'");
    EXPECT_FALSE(result.layer->isInSteps);
  }
}
