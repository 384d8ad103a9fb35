//===- embed.cpp - A small compiler built on QDQ --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Builds a dense layer, quantizes its weights with a pass of its own, and has
// QDQ compile it. Usage: embed CHIP BUNDLE

#include "QDQ/Dialect/QDQ/QDQ.h"
#include "QDQ/Pipelines/Compile.h"
#include "QDQ/Pipelines/Registration.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

#include <cmath>

using namespace mlir;

template <typename T>
static Value createConstant(ImplicitLocOpBuilder &b, ArrayRef<int64_t> shape,
                            Type elementType, ArrayRef<T> values) {
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(RankedTensorType::get(shape, elementType),
                                values));
}

/// y = dequantize(quantize(x)) * w, with w still in float.
static OwningOpRef<ModuleOp> buildDenseLayer(MLIRContext &context) {
  context.loadDialect<arith::ArithDialect, func::FuncDialect,
                      linalg::LinalgDialect, qdq::QDQDialect>();
  // Diagnostics and reports name a layer by its location.
  ImplicitLocOpBuilder b(NameLoc::get(StringAttr::get(&context, "dense")),
                         &context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(b);
  b.setInsertionPointToStart(module->getBody());

  Type f32 = b.getF32Type();
  auto function = func::FuncOp::create(
      b, "main",
      b.getFunctionType(RankedTensorType::get({1, 4}, f32),
                        RankedTensorType::get({1, 2}, f32)));
  function.setArgAttr(0, "qdq.name", b.getStringAttr("x"));
  function.setResultAttr(0, "qdq.name", b.getStringAttr("y"));
  b.setInsertionPointToStart(function.addEntryBlock());

  qdq::Parameters halves{qdq::Signedness::Signed,
                         createConstant<float>(b, {}, f32, 0.5)};
  Value codes = qdq::QuantizeOp::create(b, b.getI8Type(),
                                        function.getArgument(0), halves);
  Value x = qdq::DequantizeOp::create(b, f32, codes, halves);
  Value w = createConstant<float>(b, {4, 2}, f32,
                                  {1, 0.3, -2, 0, 0.25, 1, 31.75, -1});
  Value zeros = createConstant<float>(b, {1, 2}, f32, 0);
  auto y = linalg::MatmulOp::create(b, ValueRange{x, w}, zeros);
  func::ReturnOp::create(b, y.getResults());
  return module;
}

namespace {
/// matmul(x, w) -> matmul(x, dequantize(round(w / s), s)), s = max|w| / 127
///
/// With both operands quantized, QDQ multiplies on the integer matrix unit.
struct QuantizeWeightsPass final
    : PassWrapper<QuantizeWeightsPass, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(QuantizeWeightsPass)

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<qdq::QDQDialect>();
  }

  void runOnOperation() override {
    getOperation().walk([](linalg::MatmulOp op) {
      OpOperand *operand = op.getDpsInputOperand(1);
      DenseFPElementsAttr weights;
      if (!matchPattern(operand->get(), m_Constant(&weights)) ||
          !weights.getElementType().isF32())
        return;

      float scale = std::numeric_limits<float>::min();
      for (float weight : weights.getValues<float>())
        scale = std::max(scale, std::abs(weight) / 127);
      SmallVector<int8_t> codes;
      for (float weight : weights.getValues<float>())
        codes.push_back(std::lrint(weight / scale));

      ImplicitLocOpBuilder b(op.getLoc(), op);
      Type f32 = b.getF32Type();
      Value stored = createConstant<int8_t>(b, weights.getType().getShape(),
                                            b.getI8Type(), codes);
      qdq::Parameters parameters{qdq::Signedness::Signed,
                                 createConstant<float>(b, {}, f32, scale)};
      operand->set(qdq::DequantizeOp::create(b, f32, stored, parameters));
    });
  }
};
} // namespace

int main(int argc, char **argv) {
  if (argc != 3) {
    llvm::errs() << "usage: embed CHIP BUNDLE\n";
    return 1;
  }

  DialectRegistry registry;
  qdq::registerDialects(registry);
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module = buildDenseLayer(context);

  PassManager passes(&context);
  passes.addNestedPass<func::FuncOp>(std::make_unique<QuantizeWeightsPass>());
  if (failed(passes.run(*module)))
    return 1;

  qdq::CompileOptions options;
  options.target = argv[1];
  FailureOr<qdq::Bundle> bundle = qdq::compile(*module, options);
  if (failed(bundle))
    return 1;

  if (llvm::Error error = bundle->write(argv[2])) {
    llvm::errs() << "error: " << toString(std::move(error)) << '\n';
    return 1;
  }
  llvm::outs() << argv[2] << ": " << bundle->code.size() << " bytes of code\n";
  return 0;
}
