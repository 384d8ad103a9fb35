//===- PropertyTest.cpp - The numerics contract, on many graphs -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "RandomGraph.h"

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Specialize.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "QDQ/Emulator/Emulator.h"
#include "QDQ/Pipelines/Compile.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Pipelines/Reference.h"
#include "QDQ/Pipelines/Registration.h"
#include "QDQ/Pipelines/Verify.h"
#include "QDQ/Runtime/Cpu.h"
#include "QDQ/Target/Chip.h"
#include "QDQ/Target/Cpu.h"
#include "QDQ/Transforms/Passes.h"
#include "QDQ/Transforms/Precision.h"
#include "Transforms/Precision/RangeAnalysis.h"
#include "runtime/Tensors/Inputs.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/ScopedPrinter.h"

#include "gtest/gtest.h"

#include <cinttypes>
#include <cmath>

using namespace mlir;
using namespace qdq;
using namespace qdq::testing;

using Tensors = std::vector<Tensor>;

namespace {
class Rewrites : public ::testing::Test {
protected:
  Rewrites() : context(MLIRContext::Threading::DISABLED) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.loadDialect<QDQDialect, func::FuncDialect, linalg::LinalgDialect,
                        math::MathDialect, tensor::TensorDialect>();
  }

  /// A copy of `module` after a pipeline, which verifies it after every pass.
  OwningOpRef<ModuleOp> rewrite(ModuleOp module,
                                function_ref<void(OpPassManager &)> build) {
    OwningOpRef<ModuleOp> copy = module.clone();
    PassManager manager(&context);
    build(manager);
    return succeeded(manager.run(*copy)) ? std::move(copy) : nullptr;
  }

  using Check = function_ref<void(const RandomGraph &, uint64_t seed)>;
  void forEachGraph(uint64_t count, Check check);

  /// The results of both variants, unless they are not real numbers.
  std::optional<std::pair<Tensors, Tensors>> findBounds(uint64_t seed);

  /// Compiles `graph` for a chip or a CPU, and runs it there.
  void checkCompiled(const RandomGraph &graph, uint64_t seed, StringRef target);

  MLIRContext context;
};
} // namespace

/// `QDQ_RANDOM_GRAPHS` sets how many graphs each test tries, and
/// `QDQ_FIRST_SEED` where it starts.
void Rewrites::forEachGraph(uint64_t count, Check check) {
  uint64_t first = 0;
  for (auto [name, number] : {std::pair("QDQ_RANDOM_GRAPHS", &count),
                              std::pair("QDQ_FIRST_SEED", &first)})
    if (auto text = llvm::sys::Process::GetEnv(name)) {
      ASSERT_TRUE(llvm::to_integer(*text, *number)) << *text;
    }
  llvm::EnablePrettyStackTrace();
  for (uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    llvm::PrettyStackTraceFormat onCrash("seed %" PRIu64, seed);
    RandomGraph graph = makeRandomGraph(context, seed, Variant::Exact);
    ASSERT_TRUE(succeeded(verify(*graph.module))) << "seed " << seed;
    check(graph, seed);
    if (HasFailure())
      ADD_FAILURE() << "seed " << seed << ":\n"
                    << llvm::to_string(*graph.module);
  }
}

static func::FuncOp specialize(ModuleOp module, ArrayRef<Tensor> inputs) {
  func::FuncOp function = *getEntryFunction(module);
  auto shapes = llvm::map_to_vector(
      inputs, [](const Tensor &input) { return input.getSpec().shape; });
  if (llvm::any_of(function.getArgumentTypes(), [](Type type) {
        return !cast<ShapedType>(type).hasStaticShape();
      })) {
    EXPECT_TRUE(succeeded(specializeShapes(function, shapes)));
  }
  return function;
}

/// Makes constants of the arguments of `module`, and evaluates its results.
static Tensors interpret(ModuleOp module, ArrayRef<Tensor> inputs) {
  func::FuncOp function = specialize(module, inputs);
  OpBuilder builder(function.getBody());
  for (auto [argument, input] :
       llvm::zip_equal(function.getArguments(), inputs))
    argument.replaceAllUsesWith(
        createConstant(builder, module.getLoc(), input));
  Tensors results;
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    FailureOr<Tensor> tensor = evaluateConstant(
        result.get(),
        getSignedness(function.getResultAttrDict(result.getOperandNumber())));
    EXPECT_TRUE(succeeded(tensor));
    results.push_back(tensor.value_or(Tensor()));
  }
  return results;
}

static bool hasNaN(const Tensor &tensor) {
  return llvm::any_of(llvm::seq(tensor.getNumElements()), [&](int64_t index) {
    return std::isnan(tensor.getDouble(index));
  });
}

std::optional<std::pair<Tensors, Tensors>> Rewrites::findBounds(uint64_t seed) {
  // Where f16 may overflow, the rewrites rightly differ from the graph.
  std::vector<WideTensor> widened;
  rewrite(*makeRandomGraph(context, seed, Variant::Exact).module,
          [&](OpPassManager &passes) {
            passes.addPass(createNormalizePass());
            passes.addPass(createWidenOverflowsPass(widened));
          });
  if (!widened.empty())
    return std::nullopt;

  Tensors bounds[2];
  for (bool isUpper : {false, true}) {
    RandomGraph graph = makeRandomGraph(
        context, seed, isUpper ? Variant::Upper : Variant::Lower);
    bounds[isUpper] = interpret(*graph.module, graph.inputs);
    if (llvm::any_of(graph.reals, [](Value real) {
          return hasNaN(*evaluateConstant(real));
        }))
      return std::nullopt;
  }
  return std::pair(bounds[0], bounds[1]);
}

/// Expects `holds(result, element)` of every element of `actual`.
static void expectEach(const Tensors &actual, const Tensors &expected,
                       function_ref<bool(size_t, int64_t)> holds) {
  ASSERT_EQ(actual.size(), expected.size());
  for (auto [result, tensor] : llvm::enumerate(actual)) {
    ASSERT_EQ(tensor.getSpec().str(), expected[result].getSpec().str());
    for (int64_t index : llvm::seq(tensor.getNumElements()))
      ASSERT_TRUE(holds(result, index))
          << "element " << index << " of result " << result << " is "
          << tensor.formatElement(index) << ", not "
          << expected[result].formatElement(index);
  }
}

static void expectSameBits(const Tensors &actual, const Tensors &expected) {
  expectEach(actual, expected, [&](size_t result, int64_t index) {
    return actual[result].getBits(index) == expected[result].getBits(index) ||
           (std::isnan(actual[result].getDouble(index)) &&
            std::isnan(expected[result].getDouble(index)));
  });
}

static void expectBetween(const Tensors &actual,
                          const std::pair<Tensors, Tensors> &bounds) {
  expectEach(actual, bounds.first, [&](size_t result, int64_t index) {
    double first = bounds.first[result].getDouble(index);
    double second = bounds.second[result].getDouble(index);
    double value = actual[result].getDouble(index);
    // A float code that does not saturate may be NaN at either bound.
    return std::isnan(first) || std::isnan(second) ||
           (std::min(first, second) <= value &&
            value <= std::max(first, second));
  });
}

static FailureOr<Tensors> runOnReference(ModuleOp module,
                                         ArrayRef<Tensor> inputs) {
  auto model = loadReference(module);
  if (failed(model))
    return failure();
  return cantFail((*model)->run(inputs));
}

TEST_F(Rewrites, ExactRewritesChangeNoBit) {
  forEachGraph(300, [&](const RandomGraph &graph, uint64_t) {
    OwningOpRef<ModuleOp> original = (*graph.module).clone();
    Tensors expected = interpret(*original, graph.inputs);
    for (auto create : {+[] { return createCanonicalizerPass(); },
                        +[] { return createFuseElementwisePass(); }}) {
      OwningOpRef<ModuleOp> module =
          rewrite(*graph.module,
                  [&](OpPassManager &passes) { passes.addPass(create()); });
      ASSERT_TRUE(module);
      expectSameBits(interpret(*module, graph.inputs), expected);
    }
  });
}

TEST_F(Rewrites, OptimizeStaysWithinRounding) {
  int graphs = 0, compared = 0, fused = 0;
  forEachGraph(400, [&](const RandomGraph &graph, uint64_t seed) {
    OwningOpRef<ModuleOp> module =
        rewrite(*graph.module, buildOptimizePipeline);
    ASSERT_TRUE(module);
    ++graphs;
    if (auto bounds = findBounds(seed)) {
      ++compared;
      module->walk([&](ContractOp) { ++fused; });
      expectBetween(interpret(*module, graph.inputs), *bounds);
    }
  });
  RecordProperty("compared", compared);
  RecordProperty("fused", fused);
  // A generator that drifted into NaNs or near misses would prove nothing.
  EXPECT_GT(compared, graphs * 3 / 4);
  EXPECT_GT(fused, graphs / 10);
}

TEST_F(Rewrites, OptimizeIsDeterministic) {
  forEachGraph(40, [&](const RandomGraph &graph, uint64_t) {
    OwningOpRef<ModuleOp> first = rewrite(*graph.module, buildOptimizePipeline);
    OwningOpRef<ModuleOp> second =
        rewrite(*graph.module, buildOptimizePipeline);
    EXPECT_EQ(llvm::to_string(*first), llvm::to_string(*second));
  });
}

TEST_F(Rewrites, StripLeavesNoPairOnAnActivation) {
  forEachGraph(200, [&](const RandomGraph &graph, uint64_t) {
    OwningOpRef<ModuleOp> module =
        rewrite(*graph.module, [](OpPassManager &passes) {
          passes.addPass(createStripPass());
        });
    ASSERT_TRUE(module);
    module->walk([](DequantizeOp op) {
      EXPECT_TRUE(!op.getInput().getDefiningOp<QuantizeOp>() ||
                  isConstantExpression(op.getInput()));
    });
  });
}

TEST_F(Rewrites, RangesHoldEveryValue) {
  int bounded = 0;
  forEachGraph(300, [&](const RandomGraph &graph, uint64_t) {
    OwningOpRef<ModuleOp> module =
        rewrite(*graph.module, [](OpPassManager &passes) {
          passes.addPass(createNormalizePass());
        });
    func::FuncOp function = specialize(*module, graph.inputs);
    transforms::RangeAnalysis ranges(function);
    SmallVector<Value> reals;
    function.walk([&](Operation *op) {
      if (isa<linalg::GenericOp, DequantizeOp, tensor::PadOp>(op) &&
          getElementTypeOrSelf(op->getResult(0)).isF32())
        reals.push_back(op->getResult(0));
    });
    interpret(*module, graph.inputs);
    for (Value real : reals) {
      Interval bounds = ranges.get(real).bounds;
      // A range holds over the reals, and the graph rounds.
      double slack = ranges.get(real).getMagnitude() / 16 + 0x1p-24;
      bounded += std::isfinite(slack);
      Tensor values = *evaluateConstant(real);
      for (int64_t index : llvm::seq(values.getNumElements()))
        if (double value = values.getDouble(index); std::isfinite(value))
          ASSERT_TRUE(bounds.low - slack <= value &&
                      value <= bounds.high + slack)
              << value << " in " << llvm::to_string(real);
    }
  });
  EXPECT_GT(bounded, 300);
}

TEST_F(Rewrites, NarrowedGraphsVerify) {
  forEachGraph(100, [&](const RandomGraph &graph, uint64_t seed) {
    EXPECT_TRUE(rewrite(*graph.module, [&](OpPassManager &passes) {
      passes.addPass(createNarrowFloatsPass({seed % 2 ? "f16" : "bf16"}));
    }));
  });
}

TEST_F(Rewrites, OptimizedGraphsRunOnTheReference) {
  forEachGraph(25, [&](const RandomGraph &graph, uint64_t seed) {
    OwningOpRef<ModuleOp> module =
        rewrite(*graph.module, buildOptimizePipeline);
    ASSERT_TRUE(module);
    specialize(*module, graph.inputs);
    FailureOr<Tensors> outputs = runOnReference(*module, graph.inputs);
    ASSERT_TRUE(succeeded(outputs));
    if (auto bounds = findBounds(seed))
      expectBetween(*outputs, *bounds);
  });
}

void Rewrites::checkCompiled(const RandomGraph &graph, uint64_t seed,
                             StringRef target) {
  SCOPED_TRACE(target.str());
  OwningOpRef<ModuleOp> module = (*graph.module).clone();
  specialize(*module, graph.inputs);
  FailureOr<Bundle> bundle = compile(*module, {target.str()});
  ASSERT_TRUE(succeeded(bundle));
  std::unique_ptr<LoadedModel> model = cantFail(
      isCpuTarget(target) ? loadOnCpu(*bundle) : emulator::load(*bundle));
  llvm::Expected<Tensors> outputs = model->run(graph.inputs);
  ASSERT_TRUE(bool(outputs)) << toString(outputs.takeError());
  if (auto bounds = findBounds(seed))
    expectBetween(*outputs, *bounds);
}

TEST_F(Rewrites, OptimizedGraphsRunOnTheEmulator) {
  forEachGraph(25, [&](const RandomGraph &graph, uint64_t seed) {
    checkCompiled(graph, seed, getChips()[seed % getChips().size()].name);
  });
}

/// With 16-bit registers, this one crashes LLVM 22's lowering of copies.
TEST_F(Rewrites, UniformHalvesCompileForRDNA3) {
  constexpr uint64_t seed = 2216;
  checkCompiled(makeRandomGraph(context, seed, Variant::Exact), seed,
                "gfx1150");
}

TEST_F(Rewrites, OptimizedGraphsRunOnTheCpu) {
  auto cpus = llvm::filter_to_vector(getCpus(), [](const Cpu &cpu) {
    return !llvm::errorToBool(checkHost(cpu.getRequirements()));
  });
  forEachGraph(25, [&](const RandomGraph &graph, uint64_t seed) {
    checkCompiled(graph, seed, cpus[seed % cpus.size()].name);
  });
}

/// FileCheck shows the structure of the lit tests' cases; this runs them.
TEST_F(Rewrites, LitCasesKeepTheirValues) {
  int count = 0;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator file(QDQ_LIT_CASES, error), end;
       file != end && !error; file.increment(error)) {
    auto buffer = llvm::MemoryBuffer::getFile(file->path());
    if (!buffer || !(*buffer)->getBuffer().contains("// -----"))
      continue;
    for (StringRef text : llvm::split((*buffer)->getBuffer(), "// -----")) {
      SCOPED_TRACE(text.str());
      auto original = parseSourceString<ModuleOp>(text, &context);
      ASSERT_TRUE(original);
      // Only the random graphs know sizes that suit their `?` dimensions.
      if (text.contains("?x"))
        continue;
      Tensors inputs;
      Signature signature = *getSignature(*getEntryFunction(*original));
      for (const Port &port : signature.inputs)
        inputs.push_back(makeRandomTensor(port.spec, inputs.size()));
      auto run = [&](ModuleOp module) -> FailureOr<Tensors> {
        OwningOpRef<ModuleOp> optimized =
            rewrite(module, buildOptimizePipeline);
        if (!optimized)
          return failure();
        return interpret(*optimized, inputs);
      };
      FailureOr<Tensors> outputs = run(*original);
      ASSERT_TRUE(succeeded(outputs));
      auto verification = verifyOutputs(*original, inputs, *outputs, run);
      EXPECT_TRUE(succeeded(verification) && verification->passed);
      ++count;
    }
  }
  EXPECT_GT(count, 100);
}
