//===- HostProcessTest.cpp - QDQ as a guest in a process ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Compile.h"
#include "QDQ/Pipelines/Registration.h"
#include "QDQ/Runtime/Cpu.h"
#include "QDQ/Target/Checkpoint.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "gtest/gtest.h"

#include <csignal>
#include <future>

using namespace mlir;
using namespace qdq;

static constexpr StringLiteral kModel = R"(
func.func @main(%a: tensor<5x40xi8>, %s: tensor<f32>) -> tensor<5x24xf32> {
  %b = arith.constant dense<3> : tensor<40x24xi8>
  %x = qdq.dequantize unsigned %a scale %s
      : (tensor<5x40xi8>, tensor<f32>) -> tensor<5x40xf32>
  %w = qdq.dequantize signed %b scale %s
      : (tensor<40x24xi8>, tensor<f32>) -> tensor<40x24xf32>
  %zeros = arith.constant dense<0.0> : tensor<5x24xf32>
  %y = linalg.matmul ins(%x, %w : tensor<5x40xf32>, tensor<40x24xf32>)
      outs(%zeros : tensor<5x24xf32>) -> tensor<5x24xf32>
  return %y : tensor<5x24xf32>
})";

/// Compiles in a context of its own, and gives the code or else the errors.
static std::string compileAlone(StringRef target, StringRef source = kModel) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  std::string errors = "errors: ";
  context.getDiagEngine().registerHandler(
      [&](Diagnostic &diagnostic) { errors += diagnostic.str(); });

  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source, &context);
  CompileOptions options;
  options.target = target;
  FailureOr<Bundle> bundle = compile(*module, options);
  return failed(bundle) ? errors
                        : llvm::toStringRef(bundle->code.getBytes()).str();
}

static bool isElf(StringRef code) { return code.starts_with("\177ELF"); }

TEST(HostProcess, CompilesInTwoContextsOnTwoThreads) {
  // The threads go first, so that they also race to initialize LLVM.
  auto repeat = [](StringRef target) {
    return std::vector{compileAlone(target), compileAlone(target),
                       compileAlone(target)};
  };
  auto first = std::async(std::launch::async, repeat, "gfx942");
  auto second = std::async(std::launch::async, repeat, "gfx1100");
  std::vector<std::string> cdna = first.get(), rdna = second.get();

  ASSERT_TRUE(isElf(cdna[0]) && isElf(rdna[0]));
  EXPECT_TRUE(cdna != rdna);
  EXPECT_TRUE(cdna == std::vector(3, compileAlone("gfx942")));
  EXPECT_TRUE(rdna == std::vector(3, compileAlone("gfx1100")));
}

TEST(HostProcess, HearsOfErrorsOnlyThroughItsHandler) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  std::string chip = compileAlone("gfx900");
  std::string shape = compileAlone(
      "gfx942", "func.func @main(%x: tensor<*xf32>) { func.return }");
  std::string code = compileAlone("gfx942");
  std::string printed = testing::internal::GetCapturedStdout() +
                        testing::internal::GetCapturedStderr();

  EXPECT_EQ(printed, "");
  EXPECT_TRUE(StringRef(chip).contains("unknown chip 'gfx900'")) << chip;
  EXPECT_TRUE(StringRef(shape).contains("known rank")) << shape;
  EXPECT_TRUE(isElf(code)) << code;
}

TEST(HostProcess, SurvivesTooFewPointers) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  CompileOptions options;
  options.target = "cpu:portable";
  FailureOr<Bundle> bundle =
      compile(*parseSourceString<ModuleOp>(kModel, &context), options);
  ASSERT_TRUE(succeeded(bundle));
  EXPECT_EQ(toString(llvm::cantFail(loadOnCpu(*bundle))->runInPlace({}, {})),
            "expected 2 inputs and 1 outputs, but got 0 and 0");
}

TEST(HostProcess, KeepsItsFlags) {
  llvm::cl::opt<int> flag("host-flag");
  const char *arguments[] = {"host", "--host-flag=7"};
  ASSERT_TRUE(llvm::cl::ParseCommandLineOptions(2, arguments));
  ASSERT_TRUE(isElf(compileAlone("gfx942")));
  EXPECT_EQ(flag, 7);
  flag.removeArgument();
}

TEST(HostProcess, KeepsItsSignalHandlers) {
  ASSERT_TRUE(isElf(compileAlone("gfx942")));
  for (int signal : {SIGINT, SIGTERM}) {
    struct sigaction action;
    sigaction(signal, nullptr, &action);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        << strsignal(signal);
  }
}

TEST(HostProcess, StopsAtTheCheckpointOfEachStage) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.getDiagEngine().registerHandler(
      [](Diagnostic &diagnostic) { ADD_FAILURE() << diagnostic.str(); });
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(R"(
func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
  %weights = arith.constant dense<[4, 9, 2]> : tensor<3xi32>
  %y = arith.addi %x, %weights : tensor<3xi32>
  return %y : tensor<3xi32>
})",
                                                             &context);

  for (StringRef stage : {"rewriting", "planning", "emitting kernels",
                          "compiling kernels", "packing weights"}) {
    int refusals = 0;
    context.registerActionHandler(
        [&](function_ref<void()> transform, const tracing::Action &action) {
          const auto *point = dyn_cast<CheckpointAction>(&action);
          if (point && (refusals > 0 || point->stage == stage))
            ++refusals;
          else
            transform();
        });
    EXPECT_TRUE(failed(compile(*module, {"cpu:portable"}))) << stage.str();
    EXPECT_EQ(refusals, 1) << stage.str();
  }
}
