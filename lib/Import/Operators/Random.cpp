//===- Random.cpp - Operators that draw random numbers --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Control/Draws.h"
#include "Import/OperatorTable.h"
#include "QDQ/Dialect/Irregular/Irregular.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace qdq::importer {

/// Two scalars of type u32.
using Words = std::array<Term, 2>;

/// Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers:
/// as easy as 1, 2, 3". Each element's bits follow from its position alone, so
/// they do not depend on the device, the threads or how kernels are fused.
static Words scramble(Words key, Term counter) {
  constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  Term keys[] = {key[0], key[1], key[0] ^ key[1] ^ 0x1bd11bda};
  Term x = counter.to(ElementType::U32) + keys[0];
  Term y = (counter >> 32).to(ElementType::U32) + keys[1];
  for (int group : llvm::seq(1, 6)) {
    for (int bits : kRotations[(group - 1) % 2]) {
      x = x + y;
      y = ((y << bits) | (y >> (32 - bits))) ^ x;
    }
    x = x + keys[group % 3];
    y = y + (keys[(group + 1) % 3] + group);
  }
  return {x, y};
}

/// A tensor of `shape`, with `convert` of new random bits in each element.
static Term draw(Node &node, ArrayRef<Extent> shape,
                 llvm::function_ref<Term(Words)> convert) {
  Builder &builder = node.builder;
  uint32_t stream = getStream(node);
  Term run(
      builder,
      mlir::arith::IndexCastOp::create(builder, builder.getI64Type(),
                                       irregular::RunNumberOp::create(builder)),
      ElementType::I64);
  SmallVector<Term> iterations = getIterations(builder);
  Term flat = builder.generate({{multiplySizes(shape)}}, [&](Terms) {
    Words key = {builder.scalar(ElementType::U32, stream),
                 run.to(ElementType::U32)};
    for (Term iteration : iterations)
      key = scramble(key, iteration);
    return convert(scramble(key, builder.index(0)));
  });
  return reshape(flat, shape);
}

/// A float above 0 and below 1, of which a logarithm may be taken.
static Term toFraction(Term word, ElementType type) {
  // One bit of an f32 is left for the half.
  int bits = type == ElementType::F64 ? 31 : 23;
  Term whole = (word >> (32 - bits)).to(ElementType::I32);
  return (whole.to(type == ElementType::F64 ? type : ElementType::F32) + 0.5) *
         std::ldexp(1.0, -bits);
}

/// The shape and the type that the attributes state, or else the input's.
static std::pair<Shape, ElementType> getResult(Node &node) {
  Term like = node[0];
  ElementType type =
      node.getType("dtype", like ? like.getType() : ElementType::F32);
  if (!node.expect(isFloat(type) && getBitWidth(type) >= 16,
                   "expected to draw floats of 16 bits or more, but got {0}",
                   getName(type)))
    type = ElementType::F32;
  if (like)
    return {Shape(like.getShape()), type};
  node.expect(node.has("shape"), "expected an attribute 'shape'");
  Shape shape = toExtents(node.getInts("shape"));
  return {node.builder.expectValid(type, shape) ? shape : Shape(), type};
}

static Outputs importUniform(Node &node) {
  auto [shape, type] = getResult(node);
  double low = node.getFloat("low", 0), high = node.getFloat("high", 1);
  return draw(node, shape, [&, type = type](Words words) {
    return (toFraction(words[0], type) * (high - low) + low).to(type);
  });
}

/// By the transform of Box and Muller.
static Outputs importNormal(Node &node) {
  auto [shape, type] = getResult(node);
  double mean = node.getFloat("mean", 0), scale = node.getFloat("scale", 1);
  return draw(node, shape, [&, type = type](Words words) {
    Term radius = sqrt(log(toFraction(words[0], type)) * -2);
    Term angle = toFraction(words[1], type) * (2 * llvm::numbers::pi);
    return (radius * apply<mlir::math::CosOp>(angle) * scale + mean).to(type);
  });
}

static Outputs importBernoulli(Node &node) {
  Term chance = node[0].widen();
  Term drawn = draw(node, chance.getShape(), [&](Words words) {
    return toFraction(words[0], chance.getType());
  });
  return (drawn < chance).to(node.getType("dtype", node[0].getType()));
}

/// Adds Gumbel noise to the logits, and takes the greatest. Unlike a search
/// among rounded sums, that can never pick a class whose logit is -infinity.
static Outputs importMultinomial(Node &node) {
  Term logits = node[0].widen();
  ElementType type = node.getType("dtype", ElementType::I32);
  if (!node.expect(type == ElementType::I32 || type == ElementType::I64,
                   "expected dtype to be i32 or i64, but got {0}",
                   getName(type)))
    return {};
  Extent batch = logits.getDim(0), classes = logits.getDim(1);
  int64_t samples = node.getSize("sample_size", 1);
  Term noise = draw(node, {batch, samples, classes}, [&](Words words) {
    return -log(-log(toFraction(words[0], logits.getType())));
  });
  Term scores = reshape(logits, {batch, 1, classes}) + noise;
  Term picks = node.importAs("ArgMax", moveAxis(scores, 2, 0));
  return reshape(picks, {batch, samples}).to(type);
}

ArrayRef<Operator> getRandomOperators() {
  static constexpr Operator operators[] = {
      {"Bernoulli", "float", importBernoulli},
      {"Multinomial", "float[2]", importMultinomial},
      {"RandomNormal", "", importNormal},
      {"RandomNormalLike", "any", importNormal},
      {"RandomUniform", "", importUniform},
      {"RandomUniformLike", "any", importUniform},
  };
  return operators;
}

} // namespace qdq::importer
