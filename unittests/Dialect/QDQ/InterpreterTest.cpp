//===- InterpreterTest.cpp - The constant interpreter ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Graph.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace qdq;

namespace {
class Interpreter : public GraphTest {
protected:
  /// Parses a body that defines `%result`, of `type`.
  void parseBody(StringRef body, StringRef type, StringRef trailer = "") {
    parse(("func.func @main(%argument: f32) -> " + type + " {" + body +
           "\nreturn %result : " + type + "}" + trailer)
              .str());
  }
  std::string evaluate(StringRef body, StringRef type, StringRef trailer = "") {
    parseBody(body, type, trailer);
    std::string text;
    llvm::raw_string_ostream os(text);
    ScopedDiagnosticHandler handler(
        &context, [&](Diagnostic &diagnostic) { os << diagnostic; });
    if (FailureOr<Tensor> result = evaluateConstant(getResult());
        succeeded(result))
      result->print(os);
    return text;
  }

  /// Expects `op`, on all pairs of `values`, to give what MLIR's folder gives.
  void expectAsFolded(const Twine &op, ElementType type,
                      ArrayRef<double> values, StringRef resultType = "") {
    std::string lhs, rhs;
    for (double left : values) {
      for (double right : values) {
        lhs += " 0x" + llvm::utohexstr(encodeElement(type, left)) + ",";
        rhs += " 0x" + llvm::utohexstr(encodeElement(type, right)) + ",";
      }
    }
    auto getTensor = [&](StringRef element) {
      return llvm::formatv("tensor<{0}x{1}>", values.size() * values.size(),
                           element.empty() ? getName(type) : element)
          .str();
    };
    parseBody(llvm::formatv("%a = arith.constant dense<[{0}]> : {2}\n"
                            "%b = arith.constant dense<[{1}]> : {2}\n"
                            "%result = {3} %a, %b : {2}",
                            StringRef(lhs).drop_back(),
                            StringRef(rhs).drop_back(), getTensor(""), op.str())
                  .str(),
              getTensor(resultType));
    Tensor interpreted = *tryEvaluateConstant(getResult());
    PassManager passes(&context);
    passes.addPass(createCanonicalizerPass());
    ASSERT_TRUE(succeeded(passes.run(*module)));
    ASSERT_TRUE(getResult().getDefiningOp<arith::ConstantOp>()) << op.str();
    expectResult(interpreted, op.str().c_str());
  }
};
} // namespace

TEST_F(Interpreter, AgreesWithTheFoldersOnIntegers) {
  for (ElementType type : {ElementType::I8, ElementType::I64}) {
    for (StringRef op : {"addi", "subi", "muli", "andi", "ori", "xori", "minsi",
                         "maxsi", "minui", "maxui"})
      expectAsFolded("arith." + op, type, {-1e30, -7, -1, 0, 1, 100, 1e30});
    for (StringRef op : {"divsi", "divui", "remsi", "remui", "floordivsi",
                         "ceildivsi", "ceildivui"})
      expectAsFolded("arith." + op, type, {-100, -7, -1, 1, 2, 7, 100});
    for (StringRef op : {"shli", "shrsi", "shrui"})
      expectAsFolded("arith." + op, type, {0, 1, 5, 7});
    for (StringRef predicate :
         {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"})
      expectAsFolded("arith.cmpi " + predicate + ",", type, {-7, 0, 3}, "i1");
  }
}

TEST_F(Interpreter, AgreesWithTheFoldersOnFloats) {
  const double values[] = {-INFINITY, -1e-40, -0.3, -0.0,  0,    6e-8,
                           0.1,       1,      3,    65504, 3e38, NAN};
  for (ElementType type : {ElementType::F16, ElementType::BF16,
                           ElementType::F32, ElementType::F64})
    for (StringRef op : {"addf", "subf", "mulf", "divf", "minimumf", "maximumf",
                         "minnumf", "maxnumf"})
      expectAsFolded("arith." + op, type, values);
}

TEST_F(Interpreter, TruncatesInEachRoundingMode) {
  // From 16 to 32, f8E5M2 has the multiples of 4. Its largest number is 57344.
  auto truncate = [&](const Twine &mode) {
    return evaluate(("%x = arith.constant dense<[17.0, 18.0, -18.0, 1.0e9]> : "
                     "tensor<4xf32>\n"
                     "%result = arith.truncf %x " +
                     mode + " : tensor<4xf32> to tensor<4xf8E5M2>")
                        .str(),
                    "tensor<4xf8E5M2>");
  };
  EXPECT_EQ(truncate("to_nearest_even"), "4xf8E5M2 = [16, 16, -16, inf]");
  EXPECT_EQ(truncate("to_nearest_away"), "4xf8E5M2 = [16, 20, -20, inf]");
  EXPECT_EQ(truncate("downward"), "4xf8E5M2 = [16, 16, -20, 57344]");
  EXPECT_EQ(truncate("upward"), "4xf8E5M2 = [20, 20, -16, inf]");
  EXPECT_EQ(truncate("toward_zero"), "4xf8E5M2 = [16, 16, -16, 57344]");
}

TEST_F(Interpreter, ComparesFloatsThatMayBeUnordered) {
  auto compare = [&](StringRef predicate) {
    return evaluate(
        ("%a = arith.constant dense<[-1., -0., 1., 0x7E00]> : tensor<4xf16>\n"
         "%b = arith.constant dense<0.> : tensor<4xf16>\n"
         "%result = arith.cmpf " +
         predicate + ", %a, %b : tensor<4xf16>")
            .str(),
        "tensor<4xi1>");
  };
  EXPECT_EQ(compare("ole"), "4xbool = [true, true, false, false]");
  EXPECT_EQ(compare("one"), "4xbool = [true, false, true, false]");
  EXPECT_EQ(compare("ugt"), "4xbool = [false, false, true, true]");
}

TEST_F(Interpreter, TransposesAndFlattensAcrossTileEdges) {
  const SmallVector<int64_t> shapes[] = {
      {1, 1, 1}, {3, 67, 131}, {130, 2, 65}, {2, 2500, 3}, {5, 0, 2}};
  for (const SmallVector<int64_t> &shape : shapes) {
    SmallVector<int64_t> order = {0, 1, 2};
    do {
      Tensor input = randomBits(
          {order[0] == 1 ? ElementType::I32 : ElementType::I4, shape});
      Tensor expected({input.getElementType(), {input.getNumElements()}});
      SmallVector<int64_t> newShape = applyPermutation(shape, order);
      SmallVector<int64_t> strides = applyPermutation(
          SmallVector<int64_t>{shape[1] * shape[2], shape[2], 1}, order);
      int64_t next = 0;
      for (int64_t i = 0; i < newShape[0]; ++i)
        for (int64_t j = 0; j < newShape[1]; ++j)
          for (int64_t k = 0; k < newShape[2]; ++k)
            expected.setBits(next++,
                             input.getBits(i * strides[0] + j * strides[1] +
                                           k * strides[2]));
      Value empty = tensor::EmptyOp::create(
          builder, loc, newShape,
          getScalarType(&context, input.getElementType()));
      auto transposed = linalg::TransposeOp::create(
          builder, loc, constant(input), empty, order);
      expectValue(tensor::CollapseShapeOp::create(
                      builder, loc, transposed->getResult(0),
                      ArrayRef<ReassociationIndices>{{0, 1, 2}}),
                  expected);
    } while (std::next_permutation(order.begin(), order.end()));
  }
}

TEST_F(Interpreter, PadsSlicesAndConcatenates) {
  EXPECT_EQ(evaluate(R"(
    %x = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi16>
    %nine = arith.constant 9 : i16
    %one = arith.constant 1 : index
    %padded = tensor.pad %x low[0, 1] high[1, 1] {
    ^bb0(%i: index, %j: index):
      tensor.yield %nine : i16
    } : tensor<2x3xi16> to tensor<3x5xi16>
    %row = tensor.extract_slice %padded[%one, 0] [1, 3] [1, 2]
        : tensor<3x5xi16> to tensor<3xi16>
    %corner = tensor.extract %x[%one, %one] : tensor<2x3xi16>
    %pair = tensor.from_elements %corner, %nine : tensor<2xi16>
    %nines = tensor.splat %nine : tensor<4xi16>
    %inserted = tensor.insert_slice %pair into %nines[1] [2] [1]
        : tensor<2xi16> into tensor<4xi16>
    %result = tensor.concat dim(0) %row, %inserted
        : (tensor<3xi16>, tensor<4xi16>) -> tensor<7xi16>)",
                     "tensor<7xi16>"),
            "7xi16 = [9, 5, 9, 9, 5, 9, 9]");
}

TEST_F(Interpreter, ReducesInOrderToSeveralResults) {
  EXPECT_EQ(evaluate(R"(
    %x = arith.constant dense<[[1., 7., 7.], [4., -5., 2.]]> : tensor<2x3xf16>
    %lowest = arith.constant dense<0xFC00> : tensor<2xf16>
    %none = arith.constant dense<-1> : tensor<2xi64>
    %max, %result = linalg.generic {
        indexing_maps = [affine_map<(i, j) -> (i, 2 - j)>,
                         affine_map<(i, j) -> (i, j)>,
                         affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
        iterator_types = ["parallel", "reduction"]}
        ins(%x, %x : tensor<2x3xf16>, tensor<2x3xf16>)
        outs(%lowest, %none : tensor<2xf16>, tensor<2xi64>) {
    ^bb0(%reversed: f16, %unused: f16, %best: f16, %at: i64):
      %j = linalg.index 1 : index
      %here = arith.index_cast %j : index to i64
      %wins = arith.cmpf ogt, %reversed, %best : f16
      %value = arith.select %wins, %reversed, %best : f16
      %index = arith.select %wins, %here, %at : i64
      linalg.yield %value, %index : f16, i64
    } -> (tensor<2xf16>, tensor<2xi64>))",
                     "tensor<2xi64>"),
            "2xi64 = [0, 2]");
}

TEST_F(Interpreter, GathersWithinBoundsOnly) {
  auto gather = [&](StringRef indices) {
    return evaluate(
        ("%indices = arith.constant dense<" + indices + R"(> : tensor<2xindex>
      %table = arith.constant dense<[true, false, false]> : tensor<3xi1>
      %empty = tensor.empty() : tensor<2xi1>
      %result = linalg.map ins(%indices : tensor<2xindex>)
          outs(%empty : tensor<2xi1>) (%index: index, %unused: i1) {
        %element = tensor.extract %table[%index] : tensor<3xi1>
        linalg.yield %element : i1
      })")
            .str(),
        "tensor<2xi1>");
  };
  EXPECT_EQ(gather("[2, 0]"), "2xbool = [false, true]");
  EXPECT_EQ(gather("[0, -1]"), "cannot evaluate a constant: expected an index "
                               "below 3 in dimension 0, but got -1");
}

TEST_F(Interpreter, ChecksTheLengthOfAResource) {
  auto read = [&](StringRef blobs) {
    return evaluate(
        "%result = arith.constant dense_resource<data> : tensor<2xi16>",
        "tensor<2xi16>",
        ("{-# dialect_resources: { builtin: {" + blobs + "} } #-}").str());
  };
  EXPECT_EQ(read(R"(data: "0x020000000100FFFF")"), "2xi16 = [1, -1]");
  EXPECT_EQ(read(R"(data: "0x020000000100")"),
            "cannot evaluate a constant: expected resource 'data_1' to have 4 "
            "bytes, but got 2");
  EXPECT_EQ(read(""),
            "cannot evaluate a constant: resource 'data_2' has no data");
}

TEST_F(Interpreter, RefusesWhatCapturesAnArgument) {
  EXPECT_EQ(evaluate(R"(
    %empty = tensor.empty() : tensor<2xf32>
    %result = linalg.map outs(%empty : tensor<2xf32>) (%unused: f32) {
      linalg.yield %argument : f32
    })",
                     "tensor<2xf32>"),
            "cannot evaluate a constant: it depends on a value that is not "
            "constant");
  EXPECT_FALSE(isConstantExpression(getResult()));
}

TEST_F(Interpreter, NeedsNoOperandThatTheBodyIgnores) {
  EXPECT_EQ(evaluate(R"(
    %unknown = tensor.splat %argument : tensor<2xf32>
    %result = linalg.map ins(%unknown : tensor<2xf32>)
        outs(%unknown : tensor<2xf32>) (%in: f32, %out: f32) {
      %three = arith.constant 3.0 : f32
      linalg.yield %three : f32
    })",
                     "tensor<2xf32>"),
            "2xf32 = [3, 3]");
}

TEST_F(Interpreter, AccumulatesIntoWindowsThatOverlap) {
  EXPECT_EQ(evaluate(R"(
    %terms = arith.constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi32>
    %zeros = arith.constant dense<0> : tensor<4xi32>
    %result = linalg.generic {
        indexing_maps = [affine_map<(i, j) -> (i, j)>,
                         affine_map<(i, j) -> (i + j)>],
        iterator_types = ["reduction", "reduction"]}
        ins(%terms : tensor<3x2xi32>) outs(%zeros : tensor<4xi32>) {
    ^bb0(%term: i32, %sum: i32):
      %next = arith.addi %sum, %term : i32
      linalg.yield %next : i32
    } -> tensor<4xi32>)",
                     "tensor<4xi32>"),
            "4xi32 = [1, 5, 9, 6]");
}

TEST_F(Interpreter, VisitsADeepSharedGraphOnce) {
  Value value = arith::ConstantIntOp::create(builder, loc, 1, 64);
  for (int depth = 0; depth < 20000; ++depth)
    value = arith::MulIOp::create(builder, loc, value, value);
  EXPECT_FALSE(isShallowConstant(value));
  getReturn()->setOperands(value);
  expectResult(Tensor::fromDoubles({ElementType::I64, {}}, 1));
}
