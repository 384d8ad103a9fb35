//===- SlabsTest.cpp - Constants in slabs against the whole ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Export/Slabs.h"

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Pipelines/Registration.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "gtest/gtest.h"

using namespace mlir;
using namespace qdq;

/// Each result is a weight. The fourth cannot be cut into slabs.
constexpr StringLiteral kSource = R"(
#id = affine_map<(i, j) -> (i, j)>
func.func @main() -> (tensor<4x3x4x5xi4>, tensor<9xi8>, tensor<9x7xi4>,
                      tensor<3x3xi8>, tensor<18x7xi4>) {
  %bytes = arith.constant dense<"0x0123456789ABCDEFFEDCBA98765432100F1E2D3C4B5A69788796A5B4C3D2E1F0112233">
      : tensor<35xi8>
  %e0 = tensor.empty() : tensor<35x2xi4>
  %pairs = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, #id],
                           iterator_types = ["parallel", "parallel"]}
      ins(%bytes : tensor<35xi8>) outs(%e0 : tensor<35x2xi4>) {
  ^bb0(%byte: i8, %_: i4):
    %j = linalg.index 1 : index
    %half = arith.index_cast %j : index to i8
    %four = arith.constant 4 : i8
    %shift = arith.muli %half, %four : i8
    %low = arith.shrui %byte, %shift : i8
    %code = arith.trunci %low : i8 to i4
    linalg.yield %code : i4
  } -> tensor<35x2xi4>
  %flat = tensor.collapse_shape %pairs [[0, 1]]
      : tensor<35x2xi4> into tensor<70xi4>
  %rows = tensor.expand_shape %flat [[0, 1]] output_shape [10, 7]
      : tensor<70xi4> into tensor<10x7xi4>
  %part = tensor.extract_slice %rows[1, 0] [9, 7] [1, 1]
      : tensor<10x7xi4> to tensor<9x7xi4>
  %one = arith.constant 1 : i4
  %padded = tensor.pad %part low[2, 0] high[9, 5] {
  ^bb0(%_0: index, %_1: index):
    tensor.yield %one : i4
  } : tensor<9x7xi4> to tensor<20x12xi4>
  %tiles = tensor.expand_shape %padded [[0, 1], [2, 3]]
      output_shape [4, 5, 3, 4] : tensor<20x12xi4> into tensor<4x5x3x4xi4>
  %e1 = tensor.empty() : tensor<4x3x4x5xi4>
  %packed = linalg.generic {
      indexing_maps = [affine_map<(a, b, c, d) -> (a, d, b, c)>,
                       affine_map<(a, b, c, d) -> (a, b, c, d)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%tiles : tensor<4x5x3x4xi4>) outs(%e1 : tensor<4x3x4x5xi4>) {
  ^bb0(%code: i4, %_: i4):
    linalg.yield %code : i4
  } -> tensor<4x3x4x5xi4>

  %start = arith.constant dense<3> : tensor<9xi8>
  %sums = linalg.generic {indexing_maps = [#id, affine_map<(i, j) -> (i)>],
                          iterator_types = ["parallel", "reduction"]}
      ins(%part : tensor<9x7xi4>) outs(%start : tensor<9xi8>) {
  ^bb0(%code: i4, %sum: i8):
    %wide = arith.extsi %code : i4 to i8
    %next = arith.addi %sum, %wide : i8
    linalg.yield %next : i8
  } -> tensor<9xi8>

  %square = tensor.expand_shape %sums [[0, 1]] output_shape [3, 3]
      : tensor<9xi8> into tensor<3x3xi8>
  %e2 = tensor.empty() : tensor<3x3xi8>
  %transposed = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (j, i)>, #id],
      iterator_types = ["parallel", "parallel"]}
      ins(%square : tensor<3x3xi8>) outs(%e2 : tensor<3x3xi8>) {
  ^bb0(%sum: i8, %_: i8):
    linalg.yield %sum : i8
  } -> tensor<3x3xi8>
  %twice = tensor.concat dim(0) %part, %part
      : (tensor<9x7xi4>, tensor<9x7xi4>) -> tensor<18x7xi4>
  return %packed, %sums, %part, %transposed, %twice
      : tensor<4x3x4x5xi4>, tensor<9xi8>, tensor<9x7xi4>, tensor<3x3xi8>,
        tensor<18x7xi4>
})";

namespace {
class SlabsTest : public testing::Test {
protected:
  void SetUp() override {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    module = parseSourceString<ModuleOp>(kSource, &context);
    ASSERT_TRUE(module);
    weights = (*module->getOps<func::FuncOp>().begin()).front().getTerminator();
  }

  MLIRContext context;
  OwningOpRef<ModuleOp> module;
  Operation *weights = nullptr;
};
} // namespace

TEST_F(SlabsTest, GivesTheBytesOfTheWholeAndLeavesNoOps) {
  size_t numOps = weights->getBlock()->getOperations().size();
  for (Value weight : weights->getOperands()) {
    std::vector<uint8_t> whole = evaluateConstant(weight)->getBytes();
    for (size_t slabBytes : {1, 4, 50}) {
      std::vector<uint8_t> bytes(whole.size());
      ASSERT_TRUE(succeeded(evaluateInSlabs(weight, bytes, slabBytes)));
      EXPECT_EQ(bytes, whole);
    }
  }
  EXPECT_EQ(weights->getBlock()->getOperations().size(), numOps);
}

TEST_F(SlabsTest, NoOpOfASlabComputesTheWhole) {
  Operation *last = weights->getPrevNode();
  OpBuilder builder(weights);
  ASSERT_TRUE(createSlab(builder, weights->getOperand(0), 0, 0, 1));
  EXPECT_TRUE(succeeded(verify(*module)));
  for (Operation *op = last->getNextNode(); op != weights;
       op = op->getNextNode())
    EXPECT_LE(cast<ShapedType>(op->getResultTypes()[0]).getNumElements(), 60);
  EXPECT_FALSE(createSlab(builder, weights->getOperand(3), 0, 0, 1));
}
