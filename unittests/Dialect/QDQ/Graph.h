//===- Graph.h - Builds and evaluates constant graphs in tests ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_UNITTESTS_DIALECT_QDQ_GRAPH_H
#define QDQ_UNITTESTS_DIALECT_QDQ_GRAPH_H

#include "QDQ/Conversion/QDQToLinalg/QDQToLinalg.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

#include <gtest/gtest.h>
#include <random>

namespace qdq {

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's name
inline void PrintTo(const Tensor &tensor, std::ostream *os) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  tensor.print(stream, /*maxElements=*/300);
  *os << text;
}

/// A function with no arguments and one result.
class GraphTest : public testing::Test {
protected:
  GraphTest() {
    context.loadDialect<QDQDialect, mlir::func::FuncDialect,
                        mlir::linalg::LinalgDialect>();
    parse("func.func @main() { return }");
  }

  void parse(llvm::StringRef source) {
    module = mlir::parseSourceString<mlir::ModuleOp>(source, &context);
    ASSERT_TRUE(module);
    builder.setInsertionPoint(getReturn());
  }
  mlir::Operation *getReturn() {
    return module->lookupSymbol<mlir::func::FuncOp>("main")
        .front()
        .getTerminator();
  }
  mlir::Value getResult() { return getReturn()->getOperand(0); }

  mlir::Value constant(const Tensor &tensor) {
    return createConstant(builder, loc, tensor);
  }
  Tensor randomBits(const TensorSpec &spec) {
    Tensor tensor(spec);
    for (int64_t index = 0; index < tensor.getNumElements(); ++index)
      tensor.setBits(index, random());
    return tensor;
  }

  /// Expects `result`, and then its lowering, to evaluate to `expected`, where
  /// any NaN matches another. Leaves the function empty.
  void expectValue(mlir::Value result, const Tensor &expected) {
    getReturn()->setOperands(result);
    llvm::cast<mlir::func::FuncOp>(getReturn()->getParentOp())
        .setType(builder.getFunctionType({}, result.getType()));
    expectResult(expected, "as interpreted");
    mlir::PassManager passes(&context);
    passes.addPass(createConvertQDQToLinalgPass());
    ASSERT_TRUE(succeeded(passes.run(*module)));
    expectResult(expected, "as lowered");
    parse("func.func @main() { return }");
  }

  void expectResult(const Tensor &expected, const char *stage = "") {
    mlir::FailureOr<Tensor> actual =
        evaluateConstant(getResult(), getSignedness(expected.getElementType()));
    ASSERT_TRUE(succeeded(actual)) << stage;
    ASSERT_EQ(actual->getSpec().str(), expected.getSpec().str()) << stage;
    for (int64_t index = 0; index < expected.getNumElements(); ++index)
      if (actual->getBits(index) != expected.getBits(index)) {
        ASSERT_TRUE(std::isnan(actual->getDouble(index)) &&
                    std::isnan(expected.getDouble(index)))
            << stage << ", element " << index << " is "
            << actual->formatElement(index) << ", not "
            << expected.formatElement(index);
      }
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OpBuilder builder{&context};
  mlir::Location loc = builder.getUnknownLoc();
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::mt19937_64 random;
};

} // namespace qdq

#endif // QDQ_UNITTESTS_DIALECT_QDQ_GRAPH_H
