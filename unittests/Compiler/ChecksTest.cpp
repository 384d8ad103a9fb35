//===- ChecksTest.cpp - A failed check leaves a model usable --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Emulator/Emulator.h"
#include "QDQ/Pipelines/Compile.h"
#include "QDQ/Pipelines/Reference.h"
#include "QDQ/Pipelines/Registration.h"
#include "QDQ/Runtime/Cpu.h"

#include "mlir/Parser/Parser.h"
#include "gtest/gtest.h"

using namespace mlir;
using namespace qdq;

constexpr StringLiteral kSource = R"(
!ints = tensor<2xi32>
func.func @main(%a: !ints, %b: !ints) -> !ints {
  %ratio = arith.divsi %a, %b : !ints loc("first")
  %rest = arith.remsi %a, %ratio : !ints loc("second")
  return %rest : !ints
})";

static std::unique_ptr<LoadedModel> load(ModuleOp module, StringRef device) {
  if (device == "reference")
    return *loadReference(module);
  CompileOptions options;
  options.target = device;
  Bundle bundle = *compile(module, options);
  return cantFail(device == "cpu" ? loadOnCpu(bundle) : emulator::load(bundle));
}

/// The output, or the error.
static std::string run(LoadedModel &model, ArrayRef<double> divisors) {
  TensorSpec spec{ElementType::I32, {2}};
  llvm::Expected<std::vector<Tensor>> outputs = model.run(
      {Tensor::fromDoubles(spec, {7, 9}), Tensor::fromDoubles(spec, divisors)});
  if (!outputs)
    return toString(outputs.takeError());
  return outputs->front().formatElement(0) + " " +
         outputs->front().formatElement(1);
}

TEST(ChecksTest, EachRunReportsOnlyItsOwnFailure) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(kSource, &context);
  for (StringRef device : {"reference", "cpu", "gfx942"}) {
    SCOPED_TRACE(device.str());
    std::unique_ptr<LoadedModel> model = load(*module, device);
    EXPECT_EQ(run(*model, {0, 10}), "'first': integer division by zero");
    EXPECT_EQ(run(*model, {1, 10}), "'second': integer division by zero");
    EXPECT_EQ(run(*model, {2, 2}), "1 1");
  }
}
