//===- ScaledProduct.cpp - Sums over weights with a scale per block -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Builder/Instructions.h"
#include "Conversion/LinalgToCPU/Matmul/Product.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;

namespace {
/// Each lane of a vector of codes is one column's word of consecutive steps of
/// K.
class ScaledProduct : public Product {
public:
  ScaledProduct(const Matmul &matmul, const ScaledWeights &weights,
                const TileSizes &blocking, CPUBuilder &builder)
      : Product(matmul, blocking, builder), weights(weights),
        codesPerWord(weights.getCodesPerWord()),
        wordsPerBlock(weights.blockSize / codesPerWord),
        blocksPerDepth(blocking.depth.getNumber() / weights.blockSize),
        ints(VectorType::get({blocking.lanes}, builder.getI32Type())),
        floats(ints.clone(builder.getF32Type())) {
    storedRhs = {weights.codes, codesPerWord};
    if (APFloat value(0.0F);
        matchPattern(weights.zeroPoints, m_ConstantFloat(&value)))
      zeroPoint = value.convertToFloat();
  }

protected:
  using Vectors = SmallVector<Value>;

  /// A vector for each of the tile's, of `tensor` at `k`.
  Vectors read(Value tensor, const TilePlace &place, const Index &k,
               int64_t group = 1);
  Vectors readWords(const TilePlace &place, const Index &k);
  /// Gives nulls if the zero point is a constant.
  Vectors readZeroPoints(const TilePlace &place, const Index &k);
  Value shiftRight(Value word, int64_t codes);
  /// The code at `position` in each lane's word, less its zero point.
  Value decode(Value word, int64_t position, Value zeroPoints);

  Value getInts(int64_t value) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), ints, value);
  }
  Value getFloats(Type type, float value) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), type,
                                       APFloat(value));
  }

  ScaledWeights weights;
  int64_t codesPerWord, wordsPerBlock, blocksPerDepth;
  VectorType ints, floats;
  std::optional<float> zeroPoint;
};

class DequantizedProduct final : public ScaledProduct {
public:
  using ScaledProduct::ScaledProduct;
  void stageRhs(const TilePlace &place) override;
};

class SkinnyProduct final : public ScaledProduct {
public:
  using ScaledProduct::ScaledProduct;
  void stageRhs(const TilePlace &) override {}
  Sums accumulate(const TilePlace &place) override;
};

/// sum(x * w) = xScale * wScale * (sum(q * code) - zeroPoint * sum(q))
///
/// over each block, where q is x on a symmetric int8 grid of that block's own.
class Int8Product final : public ScaledProduct {
public:
  using ScaledProduct::ScaledProduct;
  void stageLhs(const TilePlace &place) override;
  void stageRhs(const TilePlace &) override {}
  Sums accumulate(const TilePlace &place) override;

private:
  /// A mask takes every `getPlanes()`th code of a word to a byte of its own.
  int64_t getPlanes() const { return 8 / weights.getBits(); }
  /// Whether the sums can start from the zero point's term, as integers.
  bool startsFromOffset() const {
    return zeroPoint &&
           *zeroPoint == float(uint8_t(std::clamp(*zeroPoint, 0.0F, 255.0F)));
  }
  Index locateBlock(const Index &row, const Index &k) const {
    return (row * matmul.k + k) / weights.blockSize;
  }
  void quantizeBlock(const TilePlace &place, const Index &row,
                     const Index &source, const Index &k);
  Sums addWord(const TilePlace &place, const Index &k, Sums sums);

  /// For each row and block, the scale and the sum of q, or that term.
  Value lhsScales, lhsSums;
};
} // namespace

ScaledProduct::Vectors ScaledProduct::read(Value tensor, const TilePlace &place,
                                           const Index &k, int64_t group) {
  return llvm::map_to_vector(llvm::seq(blocking.vectors), [&](int64_t vector) {
    return builder.splat(
        evaluator.evaluate(tensor, locateRhs(place, vector, k, group)),
        blocking.lanes * group);
  });
}

ScaledProduct::Vectors ScaledProduct::readWords(const TilePlace &place,
                                                const Index &k) {
  return llvm::map_to_vector(
      read(weights.codes, place, k, codesPerWord), [&](Value codes) {
        return builder.bitcast(codes, builder.getI32Type());
      });
}

ScaledProduct::Vectors ScaledProduct::readZeroPoints(const TilePlace &place,
                                                     const Index &k) {
  return zeroPoint ? Vectors(blocking.vectors)
                   : read(weights.zeroPoints, place, k);
}

Value ScaledProduct::shiftRight(Value word, int64_t codes) {
  return builder.createOrFold<arith::ShRUIOp>(
      word, getInts(codes * weights.getBits()));
}

Value ScaledProduct::decode(Value word, int64_t position, Value zeroPoints) {
  int64_t mask = (1 << weights.getBits()) - 1;
  Value code = shiftRight(word, position), value;
  constexpr int64_t kTableSize = 16;
  if (blocking.lanes == kTableSize && mask < kTableSize) {
    // vpermps ignores the higher bits, so it masks, converts and subtracts.
    auto table = llvm::map_to_vector(llvm::seq(kTableSize), [&](int64_t i) {
      return float(i & mask) - zeroPoint.value_or(0);
    });
    value = callX86(
        builder, "avx512.permvar.sf.512", floats,
        {arith::ConstantOp::create(builder, builder.getF32VectorAttr(table)),
         code});
  } else {
    value = arith::SIToFPOp::create(
        builder, floats, arith::AndIOp::create(builder, code, getInts(mask)));
    if (zeroPoint)
      zeroPoints = getFloats(floats, *zeroPoint);
  }
  return zeroPoints ? arith::SubFOp::create(builder, value, zeroPoints) : value;
}

void DequantizedProduct::stageRhs(const TilePlace &place) {
  stagedRhs = builder.allocate(blocking.depth * blocking.getColumns() * 4);
  builder.forEach(blocksPerDepth, [&](const Index &block) {
    Index first = block * weights.blockSize;
    Vectors scales = read(weights.scales, place, place.k + first);
    Vectors zeroPoints = readZeroPoints(place, place.k + first);
    builder.forEach(wordsPerBlock, [&](const Index &word) {
      Index k = first + word * codesPerWord;
      Vectors codes = readWords(place, place.k + k);
      for (int64_t position : llvm::seq(codesPerWord)) {
        for (int64_t vector : llvm::seq(blocking.vectors)) {
          Value value = decode(codes[vector], position, zeroPoints[vector]);
          builder.store(stagedRhs,
                        arith::MulFOp::create(builder, value, scales[vector]),
                        locateStagedRhs(vector, k + position));
        }
      }
    });
  });
}

Sums SkinnyProduct::accumulate(const TilePlace &place) {
  int64_t sets = countSets(place, codesPerWord);
  return builder.emitLoop(
      blocksPerDepth, getZeros(place),
      [&](const Index &block, ValueRange totals) {
        Index first = place.k + block * weights.blockSize;
        Vectors zeroPoints = readZeroPoints(place, first);
        auto addWord = [&](const Index &word, ValueRange carried) {
          prefetchNextBlock(place, block * wordsPerBlock + word,
                            blocksPerDepth * wordsPerBlock);
          Index k = first + word * codesPerWord;
          Vectors codes = readWords(place, k);
          Sums next = carried;
          for (int64_t position : llvm::seq(codesPerWord)) {
            auto rhs = llvm::map_to_vector(
                llvm::seq(blocking.vectors), [&](int64_t vector) {
                  return decode(codes[vector], position, zeroPoints[vector]);
                });
            Value *sum = &next[position % sets * totals.size()];
            for (const TilePlace::Row &row : place.rows) {
              Value lhs = broadcastLhs(place, row, k + position);
              for (Value vector : rhs) {
                *sum = multiplyAdd(lhs, vector, *sum);
                ++sum;
              }
            }
          }
          return next;
        };
        Sums next = addSets(
            builder.emitLoop(wordsPerBlock, getZeros(place, sets), addWord),
            sets);
        Vectors scales = read(weights.scales, place, first);
        for (auto [number, sum] : llvm::enumerate(next))
          sum =
              multiplyAdd(sum, scales[number % scales.size()], totals[number]);
        return next;
      });
}

void Int8Product::quantizeBlock(const TilePlace &place, const Index &row,
                                const Index &source, const Index &k) {
  constexpr float kMaxCode = 127;
  // Below this, the reciprocal could overflow.
  constexpr float kNegligible = 0x1p-120F;
  // For a block with an infinity. This rounds every finite number to code 0, as
  // a factor of zero would, but keeps the infinity's sign.
  constexpr float kLeastFactor = 0x1p-130F;
  Type f32 = builder.getF32Type(), i32 = builder.getI32Type();
  int64_t width = getDividingWidth(weights.blockSize,
                                   std::max(blocking.lanes, codesPerWord));
  Index lane = builder.getLane(width);

  // The bits of magnitudes are ordered as they are, with NaN on top.
  Vectors reals;
  Value greatest;
  for (int64_t offset = 0; offset < weights.blockSize; offset += width) {
    reals.push_back(
        builder.splat(evaluator.evaluate(matmul.lhs.value, {place.batch, source,
                                                            k + offset + lane}),
                      width));
    Value bits =
        builder.bitcast(math::AbsFOp::create(builder, reals.back()), i32);
    greatest =
        greatest ? arith::MaxSIOp::create(builder, greatest, bits) : bits;
  }
  greatest = arith::BitcastOp::create(
      builder, f32,
      vector::ReductionOp::create(builder, vector::CombiningKind::MAXSI,
                                  greatest));
  builder.store(
      lhsScales,
      arith::MulFOp::create(builder, greatest, getFloats(f32, 1 / kMaxCode)),
      locateBlock(row, k));
  Value divisor =
      arith::MaxNumFOp::create(builder, greatest, getFloats(f32, kNegligible));
  Value factor =
      arith::DivFOp::create(builder, getFloats(f32, kMaxCode), divisor);
  factor =
      arith::MaxNumFOp::create(builder, factor, getFloats(f32, kLeastFactor));
  factor = builder.splat(factor, width);

  // Four bytes that meet one plane of a word become neighbours.
  auto order = llvm::map_to_vector(llvm::seq(width), [&](int64_t i) {
    return i / codesPerWord * codesPerWord + i % 4 * getPlanes() +
           i % codesPerWord / 4;
  });
  auto type = cast<VectorType>(factor.getType());
  Value sum = builder.getZero(type.clone(i32));
  for (auto [number, real] : llvm::enumerate(reals)) {
    Value code = math::RoundEvenOp::create(
        builder, arith::MulFOp::create(builder, real, factor));
    // The scale carries a NaN, which no integer could.
    code = arith::MaxNumFOp::create(builder, code, getFloats(type, -kMaxCode));
    code = arith::MinNumFOp::create(builder, code, getFloats(type, kMaxCode));
    code = arith::FPToSIOp::create(builder, sum.getType(), code);
    sum = arith::AddIOp::create(builder, sum, code);
    code =
        arith::TruncIOp::create(builder, type.clone(builder.getI8Type()), code);
    builder.store(stagedLhs,
                  vector::ShuffleOp::create(builder, code, code, order),
                  row * matmul.k + k + int64_t(number) * width + lane);
  }
  sum = vector::ReductionOp::create(builder, vector::CombiningKind::ADD, sum);
  int64_t multiplier = startsFromOffset() ? -int64_t(*zeroPoint) : -1;
  sum = arith::MulIOp::create(
      builder, sum, arith::ConstantIntOp::create(builder, i32, multiplier));
  if (!startsFromOffset())
    sum = arith::SIToFPOp::create(builder, f32, sum);
  builder.store(lhsSums, sum, locateBlock(row, k));
}

void Int8Product::stageLhs(const TilePlace &place) {
  int64_t count = matmul.k.getNumber() / weights.blockSize;
  stagedLhs = builder.allocate(blocking.rows * matmul.k);
  lhsScales = builder.allocate(blocking.rows * count * 4);
  lhsSums = builder.allocate(blocking.rows * count * 4);
  forEachRow(place, [&](const Index &row, const Index &source) {
    builder.forEach(count, [&](const Index &block) {
      quantizeBlock(place, row, source, block * weights.blockSize);
    });
  });
}

Sums Int8Product::addWord(const TilePlace &place, const Index &k, Sums sums) {
  Type i8 = builder.getI8Type();
  Value mask = getInts(int32_t(0x01010101U * ((1U << weights.getBits()) - 1)));
  Vectors codes = readWords(place, k);
  for (int64_t plane : llvm::seq(getPlanes())) {
    auto rhs = llvm::map_to_vector(codes, [&](Value word) {
      return builder.bitcast(
          arith::AndIOp::create(builder, shiftRight(word, plane), mask), i8);
    });
    Value *sum = sums.begin();
    for (const TilePlace::Row &row : place.rows) {
      Value lhs = builder.load(stagedLhs, builder.getI32Type(),
                               (row.inItem * matmul.k + k) / 4 + plane);
      lhs = builder.bitcast(builder.splat(lhs, blocking.lanes), i8);
      for (Value vector : rhs) {
        *sum = multiplyAddBytes(builder, builder.getCpu(), vector, lhs, *sum);
        ++sum;
      }
    }
  }
  return sums;
}

Sums Int8Product::accumulate(const TilePlace &place) {
  Type f32 = builder.getF32Type();
  return builder.emitLoop(
      blocksPerDepth, getZeros(place),
      [&](const Index &block, ValueRange totals) {
        Index first = place.k + block * weights.blockSize;
        auto broadcast = [&](Value buffer, Type type,
                             const TilePlace::Row &row) {
          return builder.splat(
              builder.load(buffer, type, locateBlock(row.inItem, first)),
              blocking.lanes);
        };
        Sums next;
        for (const TilePlace::Row &row : place.rows)
          next.append(blocking.vectors,
                      startsFromOffset()
                          ? broadcast(lhsSums, builder.getI32Type(), row)
                          : builder.getZero(ints));
        next = builder.emitLoop(
            wordsPerBlock, next, [&](const Index &word, ValueRange carried) {
              prefetchNextBlock(place, block * wordsPerBlock + word,
                                blocksPerDepth * wordsPerBlock);
              return addWord(place, first + word * codesPerWord, carried);
            });

        Vectors scales = read(weights.scales, place, first), zeroPoints;
        if (!startsFromOffset())
          zeroPoints = read(weights.zeroPoints, place, first);
        for (auto [number, sum] : llvm::enumerate(next)) {
          const TilePlace::Row &row = place.rows[number / blocking.vectors];
          size_t vector = number % blocking.vectors;
          sum = arith::SIToFPOp::create(builder, floats, sum);
          if (!startsFromOffset())
            sum = multiplyAdd(broadcast(lhsSums, f32, row), zeroPoints[vector],
                              sum);
          sum = multiplyAdd(
              sum,
              arith::MulFOp::create(builder, broadcast(lhsScales, f32, row),
                                    scales[vector]),
              totals[number]);
        }
        return next;
      });
}

std::unique_ptr<Product> qdq::createScaledProduct(const Matmul &matmul,
                                                  const ScaledWeights &weights,
                                                  const TileSizes &blocking,
                                                  CPUBuilder &builder) {
  if (blocking.method == TileSizes::Method::Int8)
    return std::make_unique<Int8Product>(matmul, weights, blocking, builder);
  if (blocking.method == TileSizes::Method::Skinny)
    return std::make_unique<SkinnyProduct>(matmul, weights, blocking, builder);
  return std::make_unique<DequantizedProduct>(matmul, weights, blocking,
                                              builder);
}
