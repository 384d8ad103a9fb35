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
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

/// The floats that vpermps chooses from.
constexpr int64_t kTableSize = 16;
/// The greatest magnitude of an int8 activation.
constexpr int64_t kMaxActivation = 127;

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
    codesPerGroup = usesTable() || !hasWholeZeroPoints()
                        ? codesPerWord
                        : std::min<int64_t>(16 / weights.getBits(), 4);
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
  void prefetchScales(const TilePlace &place, const Index &k);

  /// Whether the zero points are integers from 0 to 255.
  bool hasWholeZeroPoints() const;
  bool usesTable() const {
    return blocking.lanes == kTableSize && 1 << weights.getBits() <= kTableSize;
  }
  /// Words whose low bits are the codes of the block's group `number`, as
  /// `decode` takes them.
  Vectors readGroup(const TilePlace &place, const Index &block,
                    const Index &number);
  /// The code at `position` in each lane's group, less its zero point.
  Value decode(Value group, int64_t position, Value zeroPoints);

  Value getInts(int64_t value) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), ints, value);
  }
  Value getFloats(Type type, float value) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), type,
                                       APFloat(value));
  }

  ScaledWeights weights;
  int64_t codesPerWord, wordsPerBlock, blocksPerDepth;
  /// A float loop spells out this many steps: a word's, or a part of them.
  int64_t codesPerGroup;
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
  bool startsFromOffset() const { return zeroPoint && hasWholeZeroPoints(); }
  int64_t countWordsPerSpan() const;
  /// Whether each half of a lane starts from half of that term. No sum then
  /// passes the bound that it has with no zero point.
  bool splitsOffset() const {
    return !builder.getCpu().accumulatesBytes() && startsFromOffset() &&
           countWordsPerSpan() == wordsPerBlock &&
           *zeroPoint < float(1 << weights.getBits());
  }
  Index locateBlock(const Index &row, const Index &k) const {
    return (row * matmul.k + k) / weights.blockSize;
  }
  void quantizeBlock(const TilePlace &place, const Index &row,
                     const Index &source, const Index &k);
  Sums addWord(const TilePlace &place, const Index &k, Sums sums);
  Sums addBlock(const TilePlace &place, const Index &block, Sums sums);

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

/// The scales are a second stream from memory, which is too slow for the CPU to
/// notice.
void ScaledProduct::prefetchScales(const TilePlace &place, const Index &k) {
  constexpr int64_t kHeadStart = 512;
  Indices at = locateRhs(place, 0, k, 1);
  at[1] = place.panel * blocking.getColumns();
  Origin origin = findOrigin(weights.scales, at);
  if (!isa<BlockArgument>(origin.tensor))
    return;
  int64_t bytes = plan::getStorageBits(origin.tensor.getType()) / 8;
  for (int64_t offset = 0; offset < blocking.getColumns() * bytes;
       offset += kCacheLineBytes)
    builder.prefetch(origin.tensor,
                     origin.getPosition() * bytes + kHeadStart + offset,
                     /*isNeededSoon=*/true);
}

bool ScaledProduct::hasWholeZeroPoints() const {
  if (zeroPoint)
    return *zeroPoint == float(uint8_t(std::clamp(*zeroPoint, 0.0F, 255.0F)));
  Value stored = findOrigin(weights.zeroPoints, Indices(3)).tensor;
  return getElementTypeOrSelf(stored).isInteger(8);
}

ScaledProduct::Vectors ScaledProduct::readGroup(const TilePlace &place,
                                                const Index &block,
                                                const Index &number) {
  int64_t groups = codesPerWord / codesPerGroup;
  Vectors words = readWords(place, place.k + block * weights.blockSize +
                                       number / groups * codesPerWord);
  if (groups == 1)
    return words;
  Value shift = arith::TruncIOp::create(
      builder, builder.getI32Type(),
      builder.materialize(number % groups * codesPerGroup * weights.getBits()));
  for (Value &word : words) {
    word = arith::ShRUIOp::create(builder, word,
                                  builder.splat(shift, blocking.lanes));
    // LLVM would set these bits again for each code.
    word = makeOpaque(builder, builder.getCpu(),
                      arith::OrIOp::create(builder, word, getInts(-0x10000)));
  }
  return words;
}

Value ScaledProduct::decode(Value group, int64_t position, Value zeroPoints) {
  int64_t mask = (1 << weights.getBits()) - 1;
  if (usesTable()) {
    // vpermps ignores the higher bits, so it masks, converts and subtracts.
    auto table = llvm::map_to_vector(llvm::seq(kTableSize), [&](int64_t i) {
      return float(i & mask) - zeroPoint.value_or(0);
    });
    Value value = callX86(
        builder, "avx512.permvar.sf.512", floats,
        {arith::ConstantOp::create(builder, builder.getF32VectorAttr(table)),
         shiftRight(group, position)});
    return zeroPoint ? value
                     : arith::SubFOp::create(builder, value, zeroPoints);
  }
  if (zeroPoint)
    zeroPoints = getFloats(floats, *zeroPoint);
  if (codesPerGroup == codesPerWord) {
    Value code = arith::AndIOp::create(builder, shiftRight(group, position),
                                       getInts(mask));
    return arith::SubFOp::create(
        builder, arith::SIToFPOp::create(builder, floats, code), zeroPoints);
  }

  // The group's high bits are all set, so one mask keeps a code where it lies
  // and picks the exponent under which its last bit counts 1. For bits 4 to 7,
  // that gives the float 2^19 + code.
  constexpr int kFractionBits = 23;
  auto shift = int(position * weights.getBits());
  float base = std::ldexp(1.0F, kFractionBits - shift);
  Value bits = arith::AndIOp::create(
      builder, group, getInts(llvm::bit_cast<int32_t>(base) | mask << shift));
  return arith::SubFOp::create(
      builder, builder.bitcast(bits, builder.getF32Type()),
      builder.createOrFold<arith::AddFOp>(zeroPoints, getFloats(floats, base)));
}

void DequantizedProduct::stageRhs(const TilePlace &place) {
  stagedRhs = builder.allocate(blocking.depth * blocking.getColumns() * 4);
  builder.forEach(blocksPerDepth, [&](const Index &block) {
    Index first = block * weights.blockSize;
    prefetchScales(place, place.k + first);
    Vectors scales = read(weights.scales, place, place.k + first);
    Vectors zeroPoints = readZeroPoints(place, place.k + first);
    builder.forEach(
        weights.blockSize / codesPerGroup, [&](const Index &number) {
          Index k = first + number * codesPerGroup;
          Vectors codes = readGroup(place, block, number);
          for (int64_t position : llvm::seq(codesPerGroup)) {
            for (int64_t vector : llvm::seq(blocking.vectors)) {
              Value value = decode(codes[vector], position, zeroPoints[vector]);
              builder.store(
                  stagedRhs,
                  arith::MulFOp::create(builder, value, scales[vector]),
                  locateStagedRhs(vector, k + position));
            }
          }
        });
  });
}

Sums SkinnyProduct::accumulate(const TilePlace &place) {
  int64_t sets = countSets(place, codesPerGroup);
  int64_t groupsPerBlock = weights.blockSize / codesPerGroup;
  return builder.emitLoop(
      blocksPerDepth, getZeros(place),
      [&](const Index &block, ValueRange totals) {
        Index first = place.k + block * weights.blockSize;
        prefetchScales(place, first);
        Vectors zeroPoints = readZeroPoints(place, first);
        auto addGroup = [&](const Index &number, ValueRange carried) {
          prefetchNextBlock(place, block * groupsPerBlock + number,
                            blocksPerDepth * groupsPerBlock);
          Index k = first + number * codesPerGroup;
          Vectors codes = readGroup(place, block, number);
          Sums next = carried;
          for (int64_t position : llvm::seq(codesPerGroup)) {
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
            builder.emitLoop(groupsPerBlock, getZeros(place, sets), addGroup),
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
  constexpr float kMaxCode = kMaxActivation;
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
  if (splitsOffset()) {
    Value half = arith::ShRSIOp::create(
        builder, sum, arith::ConstantIntOp::create(builder, i32, 1));
    Value halves =
        builder.concat({half, arith::SubIOp::create(builder, sum, half)});
    sum = builder.bitcast(
        arith::TruncIOp::create(builder, getVectorType(builder.getI16Type(), 2),
                                halves),
        i32);
  }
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

/// The words whose products stay exact in a 16-bit sum. For 4 bits, 4 words
/// give each half of a lane 16 products, and 16 * 15 * 127 is 30,480.
int64_t Int8Product::countWordsPerSpan() const {
  int64_t perWord =
      codesPerWord / 2 * ((1 << weights.getBits()) - 1) * kMaxActivation;
  int64_t words = std::max<int64_t>(INT16_MAX / perWord, 1);
  while (wordsPerBlock % words != 0)
    --words;
  return words;
}

/// The sums have 32 bits if the CPU accumulates bytes, and otherwise 16.
Sums Int8Product::addWord(const TilePlace &place, const Index &k, Sums sums) {
  const Cpu &cpu = builder.getCpu();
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
        *sum =
            cpu.accumulatesBytes()
                ? multiplyAddBytes(builder, cpu, vector, lhs, *sum)
                : arith::AddIOp::create(
                      builder, *sum, multiplyPairs(builder, cpu, vector, lhs));
        ++sum;
      }
    }
  }
  return sums;
}

Sums Int8Product::addBlock(const TilePlace &place, const Index &block,
                           Sums sums) {
  auto addWords = [&](const Index &first, int64_t count, ValueRange initial) {
    return builder.emitLoop(
        count, initial, [&](const Index &own, ValueRange carried) {
          Index word = block * wordsPerBlock + first + own;
          prefetchNextBlock(place, word, blocksPerDepth * wordsPerBlock);
          return addWord(place, place.k + word * codesPerWord, carried);
        });
  };
  const Cpu &cpu = builder.getCpu();
  if (cpu.accumulatesBytes())
    return addWords(0, wordsPerBlock, sums);

  // Widening takes a multiplier, so it is done once for a span of words.
  int64_t words = countWordsPerSpan();
  Type i16 = builder.getI16Type(),
       halves = getVectorType(i16, 2 * blocking.lanes);
  Sums starts(sums.size(), builder.getZero(halves));
  if (splitsOffset())
    for (auto [start, sum] : llvm::zip_equal(starts, sums))
      start = builder.bitcast(std::exchange(sum, builder.getZero(ints)), i16);
  return builder.emitLoop(
      wordsPerBlock / words, sums, [&](const Index &span, ValueRange carried) {
        Sums next = addWords(span * words, words, starts);
        for (auto [sum, total] : llvm::zip_equal(next, carried))
          sum = addPairs(builder, cpu, sum, total);
        return next;
      });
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
        prefetchScales(place, first);
        next = addBlock(place, block, next);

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
