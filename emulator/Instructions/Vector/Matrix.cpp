//===- Matrix.cpp - MFMA and WMMA -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Every instruction unpacks its operands into f32 matrices and multiplies
// those. That is exact for integers too: no sum within one instruction reaches
// 2^24.
//
// A wave's lanes are divided into groups, with one lane for each row of A or
// column of B. Each group holds a part of the k dimension, and some rows of the
// result. In a 16x16x16 MFMA, lanes 0-15 are group 0 and hold k = 0-3, lanes
// 16-31 are group 1 and hold k = 4-7, and so on.

#include "emulator/Instructions/InstructionSet.h"
#include "emulator/Instructions/Vector/Operations.h"
#include "emulator/Instructions/Wave.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace qdq::emulator {
namespace {
constexpr unsigned kMaxDepth = 128;
constexpr unsigned kMaxResults = 32;
/// How many values of k share a scale.
constexpr unsigned kScaleBlock = 32;

/// The operand A or B of D = A * B + C.
struct Factor {
  Type type;
  unsigned reg;
  /// k is dealt to the groups in runs of this length. With two groups and runs
  /// of 4, group 0 holds k = 0-3 and 8-11, and group 1 holds 4-7 and 12-15.
  unsigned runLength;
  bool negate[2] = {};
  /// Which byte of `scale` holds an E8M0 exponent.
  unsigned scaleByte = 0;
  Operand scale;
};

/// A factor's element `i` at depth `k` is at `k * width + i`.
using Unpacked = float[2048];
/// The result in register order: register r of lane l is at `r * numLanes + l`.
using Tile = float[kMaxResults * kMaxLanes];

class MatrixInstruction final : public Instruction {
public:
  MatrixInstruction() : Instruction(InstructionClass::Matrix) {}
  void execute(Wave &wave) const override;

  /// Each block is `side` x `side`, and sums over `depth`.
  unsigned side = 0, depth = 0, numBlocks = 1;
  unsigned numLanes = 64;
  /// RDNA3 requires lanes 16-31 to hold a copy of the factors in lanes 0-15.
  bool isDuplicated = false;
  Factor a, b;
  bool isScaled = false;

  Type resultType;
  unsigned result = 0;
  Operand addend;
  bool clamp = false;
  /// 16-bit results are either packed two to a register, or each in the half of
  /// a register that starts at bit `resultShift`.
  bool isResultPacked = false;
  unsigned resultShift = 0;
  /// Where each row of each block begins in a Tile.
  SmallVector<uint16_t, 64> rowStarts;

  unsigned getGroupSize() const { return side * numBlocks; }
  unsigned getNumGroups() const {
    return isDuplicated ? 1 : numLanes / getGroupSize();
  }
  unsigned getNumResults() const { return side * getGroupSize() / numLanes; }

private:
  bool checkDuplicates(Wave &wave, const Factor &factor) const;
  QDQ_INLINE void unpack(Wave &wave, const Factor &factor, float *values) const;
  QDQ_INLINE void multiply(const float *left, const float *right,
                           unsigned count, float *tile) const;
  void multiplyScaled(Wave &wave, const float *left, const float *right,
                      float *tile) const;
  QDQ_INLINE void readAddend(Wave &wave, unsigned index, Row &row) const;
  QDQ_INLINE void writeResult(Wave &wave, unsigned index, Row &row) const;
};
} // namespace

//===----------------------------------------------------------------------===//
// Execution
//===----------------------------------------------------------------------===//

bool MatrixInstruction::checkDuplicates(Wave &wave,
                                        const Factor &factor) const {
  for (unsigned i = 0; i < depth * getWidth(factor.type) / 32; ++i) {
    const uint32_t *lanes = wave.getVector(factor.reg + i).lanes;
    if (std::memcmp(lanes, lanes + 16, 16 * sizeof(uint32_t)) == 0)
      continue;
    unsigned lane = std::mismatch(lanes, lanes + 16, lanes + 16).second - lanes;
    wave.fail(Fault{formatv("v{0} differs from lane {1}, but WMMA needs lanes "
                            "16 to 31 to repeat lanes 0 to 15",
                            factor.reg + i - kFirstVector, lane - 16),
                    lane});
    return false;
  }
  return true;
}

inline void MatrixInstruction::unpack(Wave &wave, const Factor &factor,
                                      float *values) const {
  unsigned bits = getWidth(factor.type), unused = 32 - bits;
  unsigned width = getGroupSize(), numGroups = getNumGroups();
  unsigned runLength = factor.runLength;
  uint32_t mask = isSignedInteger(factor.type) ? ~0U : ~0U >> unused;
  for (unsigned element = 0; element < depth / numGroups; ++element) {
    unsigned shift = element * bits % 32;
    const Row *low = &wave.getVector(factor.reg + element * bits / 32);
    Row row;
    // Only 6-bit elements straddle registers.
    if (shift > unused) {
      for (unsigned i = 0; i < numLanes; ++i)
        row[i] = Make_64(low[1][i], low[0][i]) >> shift & mask;
    } else if (isFloat(factor.type)) {
      forEachLane(numLanes,
                  [&](size_t i) { row[i] = (*low)[i] >> shift & mask; });
    } else {
      forEachLane(numLanes, [&](size_t i) {
        int32_t top = (*low)[i] << (unused - shift);
        row[i] = asBits(static_cast<int32_t>(top >> unused & mask));
      });
    }
    decodeFloats(factor.type, numLanes, row.lanes);
    if (factor.negate[element % 2])
      forEachLane(numLanes, [&](size_t i) { row[i] ^= 1U << 31; });

    // Runs are powers of two.
    unsigned inRun = element & (runLength - 1);
    unsigned k = (element - inRun) * numGroups + inRun;
    for (unsigned group = 0; group < numGroups; ++group, k += runLength)
      for (unsigned i = 0; i < width; i += 16)
        std::memcpy(values + k * width + i, &row[group * width + i],
                    16 * sizeof(float));
  }
}

/// Adds the product over `count` values of k to four rows of some columns,
/// which are few enough to stay in the host's registers.
template <unsigned Columns>
QDQ_INLINE static inline void multiplyRows(const float *left,
                                           const float *right, unsigned count,
                                           unsigned width, float *const *rows) {
  float sums[4][Columns];
  for (unsigned row = 0; row < 4; ++row)
    std::memcpy(sums[row], rows[row], sizeof(sums[row]));
  for (unsigned k = 0; k < count; ++k, left += width, right += width)
#pragma GCC unroll 4
    for (unsigned row = 0; row < 4; ++row)
#pragma GCC unroll 16
      for (unsigned i = 0; i < Columns; ++i)
        sums[row][i] = std::fma(left[row], right[i], sums[row][i]);
  for (unsigned row = 0; row < 4; ++row)
    std::memcpy(rows[row], sums[row], sizeof(sums[row]));
}

inline void MatrixInstruction::multiply(const float *left, const float *right,
                                        unsigned count, float *tile) const {
  unsigned width = getGroupSize();
  for (unsigned row = 0; row < width; row += 4) {
    for (unsigned column = 0; column < side; column += 16) {
      float *rows[4];
      for (unsigned i = 0; i < 4; ++i)
        rows[i] = tile + rowStarts[row + i] + column;
      const float *columns = right + (row & -side) + column;
      if (side == 4)
        multiplyRows<4>(left + row, columns, count, width, rows);
      else
        multiplyRows<16>(left + row, columns, count, width, rows);
    }
  }
}

/// The lanes of group g supply the scales for k = 32g to 32g + 31, even if
/// other lanes hold those elements.
void MatrixInstruction::multiplyScaled(Wave &wave, const float *left,
                                       const float *right, float *tile) const {
  double scales[2][kMaxLanes];
  for (const Factor *factor : {&a, &b}) {
    const Operand &operand = factor->scale;
    uint32_t uniform = wave.read({operand, Type::U32});
    for (unsigned lane = 0; lane < kMaxLanes; ++lane) {
      uint32_t bits =
          operand.isVector() ? wave.getVector(operand.reg)[lane] : uniform;
      uint64_t exponent = bits >> 8 * factor->scaleByte & 0xff;
      scales[factor == &b][lane] =
          exponent == 0xff ? NAN
                           : bit_cast<double>((exponent - 127 + 1023) << 52);
    }
  }
  for (unsigned group = 0; group < getNumGroups(); ++group) {
    Tile part;
    std::fill_n(part, side * side, 0);
    unsigned start = group * kScaleBlock * side;
    vectorize([&]() QDQ_INLINE {
      multiply(left + start, right + start, kScaleBlock, part);
    });
    for (unsigned row = 0; row < side; ++row)
      for (unsigned column = 0; column < side; ++column)
        tile[rowStarts[row] + column] += part[rowStarts[row] + column] *
                                         scales[0][group * side + row] *
                                         scales[1][group * side + column];
  }
}

inline void MatrixInstruction::readAddend(Wave &wave, unsigned index,
                                          Row &row) const {
  if (addend.isVector()) {
    const Row &from = wave.getVector(addend.reg + (index >> isResultPacked));
    unsigned shift = isResultPacked ? index % 2 * 16 : resultShift;
    forEachLane(numLanes, [&](size_t i) { row[i] = from[i] >> shift; });
  } else {
    uint32_t bits = addend.getBits(resultType);
    forEachLane(numLanes, [&](size_t i) { row[i] = bits; });
  }
  decodeFloats(resultType, numLanes, row.lanes);
  uint32_t cleared = uint32_t(addend.absolute) << 31;
  uint32_t flipped = uint32_t(addend.negate) << 31;
  if (cleared | flipped)
    forEachLane(numLanes,
                [&](size_t i) { row[i] = (row[i] & ~cleared) ^ flipped; });
}

inline void MatrixInstruction::writeResult(Wave &wave, unsigned index,
                                           Row &row) const {
  Row &to = wave.getVector(result + (index >> isResultPacked));
  if (getWidth(resultType) == 32)
    return forEachLane(numLanes, [&](size_t i) { to[i] = row[i]; });
  unsigned shift = isResultPacked ? index % 2 * 16 : resultShift;
  for (unsigned i = 0; i < numLanes; ++i) {
    uint32_t bits = resultType == Type::F16 ? encodeF16(asFloat(row[i]))
                                            : encodeBF16(asFloat(row[i]));
    to[i] = (to[i] & ~(0xffffU << shift)) | bits << shift;
  }
}

/// Matrix instructions work on every lane, whatever EXEC says.
void MatrixInstruction::execute(Wave &wave) const {
  if (wave.numLanes != numLanes)
    return wave.fail(
        "unsupported instruction: WMMA is implemented for waves of "
        "32 lanes");
  if (isDuplicated && !(checkDuplicates(wave, a) && checkDuplicates(wave, b)))
    return;
  vectorize([&]() QDQ_INLINE {
    alignas(32) Unpacked left, right;
    unpack(wave, a, left);
    unpack(wave, b, right);

    // Floats accumulate onto C. Integers start at zero, to stay exact.
    Row rows[kMaxResults];
    alignas(32) Tile tile;
    bool isInteger = resultType == Type::I32;
    unsigned numResults = getNumResults(), lanes = numLanes;
    for (unsigned index = 0; index < numResults; ++index) {
      readAddend(wave, index, rows[index]);
      float *sums = tile + index * lanes;
      forEachLane(lanes, [&](size_t i) {
        sums[i] = isInteger ? 0 : asFloat(rows[index][i]);
      });
    }
    if (isScaled)
      multiplyScaled(wave, left, right, tile);
    else
      multiply(left, right, depth, tile);

    for (unsigned index = 0; index < numResults; ++index) {
      Row &row = rows[index];
      const float *sums = tile + index * lanes;
      if (!isInteger)
        forEachLane(lanes, [&](size_t i) { row[i] = asBits(sums[i]); });
      else if (!clamp)
        forEachLane(lanes, [&](size_t i) { row[i] += int32_t(sums[i]); });
      else
        for (unsigned i = 0; i < lanes; ++i)
          row[i] = saturate<int32_t>(int32_t(row[i]) + int64_t(sums[i]));
      writeResult(wave, index, row);
    }
  });
}

//===----------------------------------------------------------------------===//
// Decoding
//===----------------------------------------------------------------------===//

/// The result's rows are dealt to the groups in runs, one row to a register. In
/// a 32x32 MFMA, registers 0-3 hold rows 0-3 in lanes 0-31 and rows 4-7 in
/// lanes 32-63. Further blocks take further registers, except that 4x4 blocks
/// lie side by side in the lanes.
static void layOutResult(MatrixInstruction &matrix, Generation generation) {
  unsigned side = matrix.side, numGroups = matrix.numLanes / side;
  unsigned run = generation == Generation::RDNA3   ? 1
                 : generation == Generation::RDNA4 ? 8
                                                   : 4;
  for (unsigned row = 0; row < matrix.getGroupSize(); ++row) {
    unsigned group = row / run % numGroups;
    unsigned reg = row / (run * numGroups) * run + row % run;
    matrix.rowStarts.push_back(reg * matrix.numLanes + group * side);
  }
}

/// CDNA4's `f8f6f4` instructions name their formats in modifiers.
static bool takeFormats(Statement &statement, MatrixInstruction &matrix) {
  static constexpr Type kFormats[] = {Type::FP8, Type::BF8, Type::FP6,
                                      Type::BF6, Type::FP4};
  unsigned low = statement.takeList("op_sel").value_or(0);
  unsigned high = statement.takeList("op_sel_hi").value_or(0);
  for (unsigned index = 0; index < 2; ++index) {
    Factor &factor = index == 0 ? matrix.a : matrix.b;
    uint64_t format =
        statement.takeInteger(index == 0 ? "cbsz" : "blgp").value_or(0);
    if (format >= std::size(kFormats))
      return false;
    factor.type = kFormats[format];
    // See AMD's "Matrix Core Programming on AMD CDNA3 and CDNA4 architecture".
    factor.runLength = getWidth(factor.type) == 8 ? 16 : 32;
    if (!matrix.isScaled)
      continue;
    factor.scale = statement.getOperand(4 + index);
    factor.scaleByte = (low >> index & 1) | (high >> index & 1) << 1;
  }
  return true;
}

static void takeWMMAModifiers(Statement &statement, MatrixInstruction &matrix) {
  unsigned low = statement.takeList("neg_lo").value_or(0);
  unsigned high = statement.takeList("neg_hi").value_or(0);
  if (matrix.resultType == Type::I32) {
    matrix.clamp = statement.takeFlag("clamp");
    for (unsigned index = 0; index < 2; ++index) {
      Type &type = (index == 0 ? matrix.a : matrix.b).type;
      if (low >> index & 1)
        type = type == Type::U4 ? Type::I4 : Type::I8;
    }
    return;
  }
  for (unsigned index = 0; index < 2; ++index) {
    Factor &factor = index == 0 ? matrix.a : matrix.b;
    factor.negate[0] = low >> index & 1;
    factor.negate[1] = high >> index & 1;
  }
  matrix.addend.negate = low & 4;
  matrix.addend.absolute = high & 4;
  if (getWidth(matrix.resultType) != 16)
    return;
  matrix.isResultPacked = !matrix.isDuplicated;
  if (matrix.isDuplicated && statement.takeList("op_sel").value_or(0) & 4)
    matrix.resultShift = 16;
}

/// Reads what follows the shape, such as `_4b_f16`, `bf16_1k` or `_fp8_bf8`.
static bool parseFactorTypes(StringRef name, Statement &statement,
                             MatrixInstruction &matrix) {
  name.consume_back("_1k");
  name.consume_front("_");
  if (name.find_first_of("0123456789") == 0)
    name = name.split('_').second;
  if (name == "f8f6f4")
    return takeFormats(statement, matrix);
  auto [first, second] = name.split('_');
  std::optional<Type> aType = parseType(first);
  std::optional<Type> bType = second.empty() ? aType : parseType(second);
  if (!aType || !bType || *aType == Type::F64)
    return false;
  Generation generation = statement.getProcessor().generation;
  matrix.a.type = getNativeType(*aType, generation);
  matrix.b.type = getNativeType(*bType, generation);
  // RDNA4 holds 16-bit elements in runs of four.
  matrix.a.runLength = matrix.b.runLength =
      generation == Generation::RDNA4 && getWidth(*aType) == 16 ? 4 : kMaxDepth;
  return true;
}

/// Relative to f16, from the peak rates that AMD publishes.
static float getCost(const MatrixInstruction &matrix, const Processor &chip) {
  unsigned bits = std::max(getWidth(matrix.a.type), getWidth(matrix.b.type));
  if (bits == 32)
    return chip.multiplyAddsPerCycle / 128.0F;
  if (chip.generation == Generation::CDNA1 && matrix.a.type == Type::BF16)
    return 2;
  bool isHalfRate = chip.generation <= Generation::CDNA2 ||
                    chip.generation == Generation::RDNA3;
  float cost = bit_floor(bits) / (isHalfRate ? 8.0F : 16.0F);
  return std::min(cost, 1.0F);
}

InstructionPtr decodeMatrix(Statement &statement) {
  StringRef name = statement.getName();
  bool isWMMA = name.consume_front("v_wmma_");
  if (!isWMMA && !name.consume_front("v_mfma_"))
    return nullptr;
  const Processor &processor = statement.getProcessor();
  auto matrix = std::make_unique<MatrixInstruction>();
  matrix->numLanes = isWMMA ? 32 : 64;
  matrix->isDuplicated = processor.generation == Generation::RDNA3;
  matrix->isScaled = name.consume_front("scale_");

  std::optional<Type> resultType = parseType(name.split('_').first);
  name = name.split('_').second;
  if (!resultType || name.consumeInteger(10, matrix->side) ||
      !name.consume_front("x") || name.consumeInteger(10, matrix->side) ||
      !name.consume_front("x") || name.consumeInteger(10, matrix->depth) ||
      !parseFactorTypes(name, statement, *matrix))
    return nullptr;
  matrix->resultType = *resultType;

  Operand result = statement.getOperand(0);
  matrix->result = statement.getVector(0, result.numRegisters);
  matrix->addend = statement.getOperand(3);
  if (matrix->addend.isRegister())
    statement.getVector(3, result.numRegisters);
  if (isWMMA)
    takeWMMAModifiers(statement, *matrix);
  else
    matrix->numBlocks = result.numRegisters * 64 / matrix->side / matrix->side;
  if (matrix->numBlocks == 0)
    return nullptr;

  unsigned numElements = matrix->depth / matrix->getNumGroups();
  for (unsigned index = 0; index < 2; ++index) {
    Factor &factor = index == 0 ? matrix->a : matrix->b;
    factor.runLength = std::min(factor.runLength, numElements);
    factor.reg = statement.getVector(1 + index,
                                     numElements * getWidth(factor.type) / 32);
  }
  layOutResult(*matrix, processor.generation);
  matrix->multiplyAdds = matrix->getGroupSize() * matrix->side * matrix->depth;
  matrix->multiplyAddCost = getCost(*matrix, processor);
  return matrix;
}

} // namespace qdq::emulator
