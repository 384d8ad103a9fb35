//===- VerifyTest.cpp - Verification of devices with planted faults -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Verify.h"

#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Pipelines/Registration.h"
#include "Verify/Int8Product.h"
#include "runtime/Tensors/Inputs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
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

/// Half of the values are -1 or 1. Those, and the zero point, lie at ties.
constexpr StringLiteral kDynamic = R"(
!real = tensor<1000xf32>
!code = tensor<1000xi8>
func.func @main(%x: !real) -> !real {
  %low = arith.constant dense<-0.5> : !real
  %high = arith.constant dense<0.5> : !real
  %above = arith.maximumf %x, %low : !real loc("clip")
  %clipped = arith.minimumf %above, %high : !real loc("clip")
  %b = arith.constant dense<0.0> : !real loc("bias")
  %half = arith.addf %clipped, %b : !real loc("add")
  %y = arith.addf %half, %half : !real loc("double")
  %s, %z = qdq.choose_parameters unsigned %y : (!real) -> (tensor<f32>, tensor<i8>) loc("q")
  %q = qdq.quantize unsigned %y scale %s zero_point %z
      : (!real, tensor<f32>, tensor<i8>) -> !code loc("q")
  %d = qdq.dequantize unsigned %q scale %s zero_point %z
      : (!code, tensor<f32>, tensor<i8>) -> !real
  return %d : !real
})";

/// Many of the sums are whole numbers, at which the ceiling jumps.
constexpr StringLiteral kCeiling = R"(
!real = tensor<1000xf32>
!code = tensor<1000xi8>
func.func @main(%x: !real) -> !real {
  %s = arith.constant dense<0.25> : tensor<f32>
  %q = qdq.quantize signed %x scale %s : (!real, tensor<f32>) -> !code loc("q")
  %d = qdq.dequantize signed %q scale %s : (!code, tensor<f32>) -> !real
  %b = arith.constant dense<2.0> : !real loc("bias")
  %y = arith.addf %d, %b : !real loc("add")
  %whole = math.ceil %y : !real loc("ceil")
  return %whole : !real
})";

/// The first value lies at a tie, and the second does not.
constexpr StringLiteral kTie = R"(
!real = tensor<2xf32>
!code = tensor<2xi8>
func.func @main(%x: tensor<1000xf32>) -> !real {
  %two = tensor.extract_slice %x[0] [2] [1] : tensor<1000xf32> to !real
  %zero = arith.subf %two, %two : !real loc("zero")
  %values = arith.constant dense<[10.5, 20.3]> : !real
  %b = arith.constant dense<0.0> : !real loc("bias")
  %shifted = arith.addf %zero, %b : !real loc("shift")
  %y = arith.addf %shifted, %values : !real loc("add")
  %s = arith.constant dense<1.0> : tensor<f32>
  %q = qdq.quantize signed %y scale %s : (!real, tensor<f32>) -> !code loc("q")
  %d = qdq.dequantize signed %q scale %s : (!code, tensor<f32>) -> !real
  %c = arith.constant dense<0.0> : !real loc("last")
  %z = arith.addf %d, %c : !real loc("end")
  return %z : !real
})";

constexpr StringLiteral kInt8 = R"(
!rows = tensor<25x40xf32>
!weights = tensor<40x3xf32>
!sums = tensor<25x3xf32>
func.func @main(%x: tensor<1000xf32>) -> !sums {
  %rows = tensor.expand_shape %x [[0, 1]] output_shape [25, 40] : tensor<1000xf32> into !rows
  %weights = arith.constant dense<1.0> : !weights loc("weights")
  %zeros = arith.constant dense<0.0> : !sums
  %y = linalg.matmul {qdq.accuracy_level = 4} ins(%rows, %weights : !rows, !weights)
      outs(%zeros : !sums) -> !sums loc("product")
  return %y : !sums
})";

/// Changes the module that a device is about to run.
using Fault = std::function<void(ModuleOp)>;

static Fault addTo(StringRef constant, float error) {
  return [=](ModuleOp module) {
    module.walk([&](arith::ConstantOp op) {
      auto name = dyn_cast<NameLoc>(op.getLoc());
      if (!name || name.getName() != constant)
        return;
      auto old = cast<DenseElementsAttr>(op.getValue());
      op.setValueAttr(DenseElementsAttr::get(
          old.getType(), old.getSplatValue<float>() + error));
    });
  };
}

/// As a fault in a fused kernel, this goes away when the layers are returned.
static Fault whenFused(Fault fault) {
  return [fault = std::move(fault)](ModuleOp module) {
    if (getEntryFunction(module)->getNumResults() == 1)
      fault(module);
  };
}

static void useInt8(ModuleOp module) {
  ConstantExpressions constants;
  module.walk([&](linalg::MatmulOp op) {
    verify::Int8Product::match(op, /*ignoreLevel=*/true, constants)
        ->quantizeActivations(op, /*blockSize=*/8);
  });
}

static bool hasNote(const Verification &result, StringRef text) {
  return llvm::any_of(result.notes,
                      [&](StringRef note) { return note.contains(text); });
}

namespace {
class VerifyTest : public testing::Test {
protected:
  VerifyTest() {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
  }

  /// Verifies a device that is the reference but for `fault`.
  Verification plant(StringRef source, const Fault &fault, bool exact = false) {
    Tensor input = makeRandomTensor({ElementType::F32, {1000}}, /*seed=*/1);
    auto device = [&](ModuleOp module) -> FailureOr<std::vector<Tensor>> {
      OwningOpRef<ModuleOp> faulty = module.clone();
      fault(*faulty);
      return cantFail((*loadReference(*faulty))->run(input));
    };
    auto module = parseSourceString<ModuleOp>(source, &context);
    return *verifyOutputs(*module, input, *device(*module), device, {exact});
  }
  Verification plant(StringRef source, StringRef bias, float error,
                     bool exact = false) {
    return plant(source, addTo(bias, error), exact);
  }

  MLIRContext context;
};
} // namespace

static void expectDrift(const Verification &result, StringRef note) {
  EXPECT_FALSE(result.outputs.front().agrees);
  EXPECT_TRUE(result.passed);
  EXPECT_TRUE(hasNote(result, note)) << llvm::join(result.notes, "\n");
}

static void expectFault(const Verification &result, StringRef layer) {
  EXPECT_FALSE(result.passed);
  EXPECT_EQ(result.layer ? result.layer->name : "none", layer.str());
}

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

TEST_F(VerifyTest, ExcusesACodeOnlyNearATie) {
  expectDrift(plant(kTie, "bias", 1e-5), "1 of 2 values");
  expectFault(plant(kTie, "bias", 0.25), "'zero', 'shift', 'add', 'q'");
}

TEST_F(VerifyTest, ExcusesAnyNumberOfCodesRightAtATie) {
  std::string source = kCeiling.str();
  source.replace(source.find("%q = "),
                 source.find("%d = ") - source.find("%q = "), R"(
    %none = arith.subf %x, %x : !real
    %tie = arith.constant dense<0.125> : !real loc("tie")
    %ties = arith.addf %none, %tie : !real
    %q = qdq.quantize signed %ties scale %s : (!real, tensor<f32>) -> !code
  )");
  expectDrift(plant(source, "tie", 2e-8), "1000 of 1000 values");
  source.replace(source.find("0.125"), 5, "0.12499");
  EXPECT_FALSE(plant(source, "tie", 2e-5).passed);
}

TEST_F(VerifyTest, ExcusesADynamicZeroPointOnlyNearATie) {
  expectDrift(plant(kDynamic, "bias", -2e-7), "the zero point of");
  expectFault(plant(kDynamic, "bias", -1e-2),
              "the zero point of 'clip', 'add', 'double', 'q'");
}

TEST_F(VerifyTest, NamesACodeThatTheLastBitOfADynamicScaleMoves) {
  // The device's scale is a little smaller, which takes 100.5 steps up.
  constexpr StringLiteral kSource = R"(
    !real = tensor<2xf32>
    func.func @main(%x: tensor<1000xf32>) -> !real {
      %two = tensor.extract_slice %x[0] [2] [1] : tensor<1000xf32> to !real
      %zero = arith.subf %two, %two : !real
      %top = arith.constant dense<255.0> : !real loc("top")
      %range = arith.addf %zero, %top : !real
      %s, %z = qdq.choose_parameters unsigned %range : (!real) -> (tensor<f32>, tensor<i8>)
      %values = arith.constant dense<[100.5, 7.0]> : !real
      %y = arith.addf %zero, %values : !real loc("add")
      %q = qdq.quantize unsigned %y scale %s : (!real, tensor<f32>) -> tensor<2xi8> loc("q")
      %d = qdq.dequantize unsigned %q scale %s : (tensor<2xi8>, tensor<f32>) -> !real
      return %d : !real
    })";
  expectDrift(plant(kSource, "top", -1e-4), "'q' lies near a tie");
}

TEST_F(VerifyTest, ExcusesAJumpOnlyIfItsInputIsWithinTolerance) {
  expectDrift(plant(kCeiling, "bias", 1e-6), "'ceil' rounds or compares");
  expectFault(plant(kCeiling, "bias", 1e-2), "'add'");
}

TEST_F(VerifyTest, ExcusesAFlipThatReturningTheLayersUndoes) {
  expectDrift(plant(kTie, whenFused(addTo("bias", 1e-5))), "two runs");
  expectDrift(plant(kDynamic, whenFused(addTo("bias", -2e-7))), "two runs");
}

TEST_F(VerifyTest, FailsAFusedKernelThatIsFurtherOffThanFlipsGo) {
  expectFault(plant(kTie, whenFused(addTo("last", 3))), "none");
  expectFault(plant(kDynamic, whenFused(addTo("bias", 0.05))), "none");
  // Here no value is near a tie.
  std::string source = kTie.str();
  source.replace(source.find("10.5"), 4, "10.4");
  expectFault(plant(source, whenFused(addTo("last", 0.01))), "none");
}

TEST_F(VerifyTest, FailsOutputsThatTheModelDoesNotGiveAgain) {
  int runs = 0;
  Verification result = plant(kTie, [&](ModuleOp module) {
    if (runs++ == 0)
      addTo("last", 0.1)(module);
  });
  expectFault(result, "none");
  EXPECT_TRUE(hasNote(result, "compiled anew"));
}

TEST_F(VerifyTest, AllowsInt8ActivationsOnlyWhereTheModelDoes) {
  expectDrift(plant(kInt8, useInt8), "'product', in blocks of 8");
  std::string source = kInt8.str();
  source.replace(source.find("level = 4"), 9, "level = 1");
  EXPECT_FALSE(plant(source, useInt8).passed);
}

TEST_F(VerifyTest, FailsAnInt8KernelThatIsOffByLessThanInt8Loses) {
  Verification result = plant(kInt8, [](ModuleOp module) {
    useInt8(module);
    addTo("weights", 5e-4)(module);
  });
  EXPECT_FALSE(result.passed);
  ASSERT_TRUE(result.layer);
  EXPECT_TRUE(StringRef(result.layer->name).ends_with("'product'"));
  EXPECT_NEAR(*result.layer->decibels, -20 * std::log10(5e-4), 0.5);
}

/// The tools refuse a size that the data chooses, but a library's user need
/// not.
TEST_F(VerifyTest, ReferenceRefusesAReshapeThatGrows) {
  constexpr StringLiteral kSource = R"(
    func.func @main(%x: tensor<4xf32>, %shape: tensor<2xi64>) -> tensor<f32> {
      %y = tensor.reshape %x(%shape) : (tensor<4xf32>, tensor<2xi64>) -> tensor<?x?xf32> loc("fold")
      %far = arith.constant 999 : index
      %element = tensor.extract %y[%far, %far] : tensor<?x?xf32>
      %result = tensor.from_elements %element : tensor<f32>
      return %result : tensor<f32>
    })";
  auto module = parseSourceString<ModuleOp>(kSource, &context);
  std::vector<Tensor> inputs = {
      Tensor({ElementType::F32, {4}}),
      Tensor::fromDoubles({ElementType::I64, {2}}, {1000, 1000})};
  EXPECT_EQ(toString((*loadReference(*module))->run(inputs).takeError()),
            "'fold': a reshape changes the number of elements");
}
