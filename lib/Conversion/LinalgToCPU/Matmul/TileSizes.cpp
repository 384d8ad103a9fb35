//===- TileSizes.cpp - How a matmul is cut up for registers and caches ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Matmul/TileSizes.h"

#include <numeric>

using namespace mlir;
using namespace qdq;
using Method = TileSizes::Method;
using llvm::divideCeilSigned;

/// What a panel of the right operand, and a block of the left one, may each
/// take of the L2 cache.
constexpr int64_t kBlockBytes = 256 << 10;
/// What a panel may take of the L1 cache.
constexpr int64_t kSmallPanelBytes = 16 << 10;

static Extent getPaddedDepth(const Matmul &matmul) {
  return roundUp(matmul.k, getGroupSize(matmul));
}

/// What the depth of a block must be a multiple of.
static int64_t getDepthUnit(const Matmul &matmul,
                            const std::optional<ScaledWeights> &weights) {
  return weights ? weights->blockSize : getGroupSize(matmul);
}

static int64_t countRegisters(const TileSizes &blocking, const Cpu &cpu) {
  int64_t sums = blocking.tileRows * blocking.vectors;
  int64_t operands = blocking.tileRows == 1 ? 2 : blocking.vectors + 1;
  // The totals wait in memory while a block is summed in 16 bits. Beside its
  // sums are the codes, a plane of them, a row's word, a product and the mask.
  if (blocking.method == Method::Int8 && !cpu.accumulatesBytes())
    return sums + 2 * blocking.vectors + 3;
  if (blocking.method == Method::Skinny || blocking.method == Method::Int8)
    return 2 * sums + blocking.vectors + operands + 1;
  if (blocking.method == Method::Dequantized)
    return sums + operands;
  return sums + operands + !cpu.accumulatesBytes();
}

static Method chooseMethod(TileSizes blocking, const Cpu &cpu,
                           const Matmul &matmul,
                           const std::optional<ScaledWeights> &weights) {
  if (!weights)
    return Method::Dense;
  if (matmul.op->hasAttr(plan::kQuantizesLhsAttrName))
    return Method::Int8;
  blocking.method = Method::Skinny;
  bool fits = matmul.m == blocking.tileRows &&
              countRegisters(blocking, cpu) <= cpu.vectorRegisters;
  return fits ? Method::Skinny : Method::Dequantized;
}

/// The cycles of one step along K through the whole result, on a core that
/// starts two multiplications and two loads a cycle.
static double estimateCycles(const TileSizes &blocking, const Cpu &cpu,
                             const Matmul &matmul) {
  constexpr double kLatency = 4;
  auto rows = double(blocking.tileRows), vectors = double(blocking.vectors);
  // With a symbolic size, the last tile wastes no row, but half of its columns.
  double tiles = double(matmul.m.estimate()) / rows;
  if (matmul.m.isNumber())
    tiles = std::ceil(tiles);
  double panels = double(matmul.n.estimate()) / double(blocking.getColumns());
  panels = matmul.n.isNumber() ? std::ceil(panels) : panels + 0.5;
  double unpacking = blocking.method == Method::Skinny ? vectors / 2
                     : blocking.method == Method::Int8 ? vectors / 3
                                                       : 0;
  double step = std::max(
      {rows * vectors / 2 + unpacking, (rows + vectors) / 2, kLatency});
  // With no accumulating instruction, a product takes two of the four that
  // start in a cycle, a row one, and a plane of codes one or two.
  if (blocking.method == Method::Int8 && !cpu.accumulatesBytes())
    step = (2 * rows * vectors + rows + 1.5 * vectors) / 4;
  // Even loads that keep up now and then miss the cache.
  step += rows / 16 + vectors / 8;
  double staging = blocking.method == Method::Dequantized ? 2 * vectors : 0;
  return (tiles * step + staging) * panels;
}

static TileSizes selectTile(const Cpu &cpu, const Matmul &matmul,
                            const std::optional<ScaledWeights> &weights) {
  // A row of a convolution needs a general register for its address.
  constexpr int64_t kMaxRows = 10, kMaxVectors = 8;
  TileSizes best;
  double leastCycles = INFINITY;
  for (int64_t rows : llvm::seq_inclusive<int64_t>(
           1, std::clamp<int64_t>(matmul.m.estimate(), 1, kMaxRows))) {
    for (int64_t vectors : llvm::seq_inclusive<int64_t>(1, kMaxVectors)) {
      TileSizes tile{Method::Dense, rows, vectors, cpu.getLanes()};
      tile.method = chooseMethod(tile, cpu, matmul, weights);
      double cycles = estimateCycles(tile, cpu, matmul);
      if (countRegisters(tile, cpu) <= cpu.vectorRegisters &&
          cycles < leastCycles)
        std::tie(best, leastCycles) = std::pair(tile, cycles);
    }
  }
  return best;
}

/// Each item's rows stay in cache while the panels pass by. Where the whole
/// right operand stays too, small blocks cost nothing and suit more threads.
static int64_t selectRows(const TileSizes &blocking, const Matmul &matmul) {
  constexpr int64_t kFewTiles = 8, kManyTiles = 24;
  int64_t rowBytes =
      std::max<int64_t>(matmul.k.estimate(), 1) * matmul.lhs.getBits() / 8;
  int64_t wanted =
      std::max(kBlockBytes / rowBytes / blocking.tileRows, kManyTiles);
  if (blocking.method == Method::Dense &&
      matmul.n.estimate() * rowBytes <= kBlockBytes)
    wanted = matmul.batch == 1 ? kFewTiles : kManyTiles;

  if (!matmul.m.isNumber())
    return wanted * blocking.tileRows;
  int64_t tiles = divideCeilSigned(matmul.m.getNumber(), blocking.tileRows);
  // The last block overlaps the one before it, which should waste little.
  auto getWaste = [&](int64_t blocks) {
    return divideCeilSigned(tiles, blocks) * blocks - tiles;
  };
  int64_t fewest = std::max<int64_t>(tiles / wanted, 1), blocks = fewest;
  for (int64_t more : llvm::seq_inclusive(fewest, 2 * fewest))
    if (getWaste(more) < getWaste(blocks) && getWaste(blocks) * 100 > tiles)
      blocks = more;
  return std::min(divideCeilSigned(tiles, blocks) * blocking.tileRows,
                  matmul.m.getNumber());
}

static Extent selectDepth(const TileSizes &blocking, const Matmul &matmul,
                          int64_t unit) {
  if (!matmul.k.isNumber())
    return getPaddedDepth(matmul);
  int64_t whole = getPaddedDepth(matmul).getNumber();
  if (blocking.method == Method::Skinny || blocking.method == Method::Int8)
    return whole;
  // Few rows do not repay a trip to the L2 cache.
  constexpr int64_t kFewTiles = 8;
  bool isSmall = blocking.method == Method::Dequantized &&
                 blocking.getTiles() <= kFewTiles;
  int64_t limit = (isSmall ? kSmallPanelBytes : kBlockBytes) * 8 /
                  (blocking.getColumns() * matmul.lhs.getBits());
  if (whole <= limit * 5 / 4)
    return whole;
  for (int64_t depth = std::max(limit / unit * unit, unit); depth > limit / 8;
       depth -= unit)
    if (whole % depth == 0)
      return depth;
  return whole;
}

TileSizes TileSizes::select(const Cpu &cpu, const Matmul &matmul,
                            const std::optional<ScaledWeights> &weights) {
  TileSizes blocking = selectTile(cpu, matmul, weights);
  blocking.rows = selectRows(blocking, matmul);
  blocking.depth = selectDepth(blocking, matmul, getDepthUnit(matmul, weights));
  return blocking;
}

SmallVector<TileSizes, 6>
TileSizes::getNeighbors(const Cpu &cpu, const Matmul &matmul,
                        const std::optional<ScaledWeights> &weights) const {
  SmallVector<TileSizes, 6> neighbors;
  auto add = [&](int64_t ownTileRows, int64_t tiles, const Extent &ownDepth) {
    TileSizes other{method, ownTileRows,         vectors,
                    lanes,  tiles * ownTileRows, ownDepth};
    if (matmul.m.isNumber())
      other.rows = std::min(other.rows, matmul.m.getNumber());
    if (ownTileRows < 1 || other.rows < ownTileRows)
      return;
    other.method = chooseMethod(other, cpu, matmul, weights);
    if (other.method == method &&
        countRegisters(other, cpu) <= cpu.vectorRegisters)
      neighbors.push_back(other);
  };
  for (int64_t other : {tileRows - 1, tileRows + 1})
    add(other, divideCeilSigned(rows, std::max<int64_t>(other, 1)), depth);
  for (int64_t tiles : {getTiles() / 2, getTiles() * 2})
    add(tileRows, tiles, depth);
  if (!depth.isNumber() || method == Method::Skinny || method == Method::Int8)
    return neighbors;
  for (int64_t other : {depth.getNumber() / 2, depth.getNumber() * 2})
    if (other > 0 && other % getDepthUnit(matmul, weights) == 0 &&
        isMultipleOf(getPaddedDepth(matmul), other))
      add(tileRows, getTiles(), other);
  return neighbors;
}

SmallVector<TileSizes::Height> TileSizes::getHeights(const Extent &m) const {
  if (m.isNumber())
    return {{tileRows, tileRows}};
  // Each loop costs compile time. From this many rows on, computing one more
  // adds at most a fifth, so two heights share a loop.
  constexpr int64_t kEnoughRows = 5;
  int64_t step = std::gcd(m.getDivisor(), tileRows);
  int64_t least = std::max(leastRows, m.getMin());
  SmallVector<Height> heights;
  for (int64_t most = std::min(tileRows, m.getMax()) / step * step; most > 0;
       most = heights.back().least - step) {
    // A tile of fewer rows than the matmul has follows a whole one.
    int64_t rows = most - 1;
    if (rows < least)
      rows = std::max(rows + tileRows, least);
    bool isShared = step == 1 && most > 1 && rows >= kEnoughRows;
    heights.push_back({most - isShared, most});
  }
  return heights;
}

/// Dequantizing a panel pays only if many rows use it.
static TileSizes makeSkinny(const TileSizes &many, const Cpu &cpu,
                            const Matmul &matmul) {
  // The totals wait in memory while a block is summed. Beside the block's sums,
  // a tile needs its codes, their values, a row's element and two constants.
  int64_t fitting = (cpu.vectorRegisters - 3) / many.vectors - 2;
  // Up to twice, unpacking the weights beats storing them. The loop is unrolled
  // over a word of codes, so taller tiles take too long to compile.
  constexpr int64_t kMaxTiles = 2, kMaxTileRows = 4;
  TileSizes few = many;
  few.method = Method::Skinny;
  few.depth = getPaddedDepth(matmul);
  few.tileRows =
      std::clamp<int64_t>(fitting, 1, std::min(many.tileRows, kMaxTileRows));
  few.rows = kMaxTiles * few.tileRows;
  return few;
}

/// Whether `m` is a product such as `batch * sequence`, which is 1 whenever a
/// decoder makes a token. The rows of a strided image hardly ever are.
static bool isOftenOne(const Extent &m) {
  auto isSymbol = [](const Extent::FactorRef &factor) {
    return factor->kind == Extent::Factor::Kind::Symbol;
  };
  return m.getDivisor() == 1 && m.getOffset() == 0 &&
         m.getTerms().size() == 1 &&
         llvm::all_of(m.getTerms().front().factors, isSymbol);
}

std::optional<TileSizes> qdq::selectForFewRows(const TileSizes &many,
                                               const Cpu &cpu,
                                               const Matmul &matmul) {
  if (matmul.m.isNumber())
    return std::nullopt;
  TileSizes few = many;
  if (many.method == Method::Dequantized)
    few = makeSkinny(many, cpu, matmul);
  else if (many.tileRows > 1 && isOftenOne(matmul.m))
    // One row takes so little time that setting up the other heights shows.
    few.tileRows = few.rows = 1;
  else
    return std::nullopt;
  if (isLess(few.rows, matmul.m))
    return std::nullopt;
  return few;
}

static bool hasNativeOperands(const Matmul &matmul, const Cpu &cpu) {
  Type type = matmul.lhs.getElementType();
  Type sum = matmul.getAccumulatorType();
  if (type != matmul.rhs.getElementType() ||
      (sum.getIntOrFloatBitWidth() != 32 && !sum.isInteger(64)))
    return false;
  if (cpu.accumulatesBytes())
    return type.isF32() || (type.isInteger(8) &&
                            matmul.lhs.isUnsigned != matmul.rhs.isUnsigned);
  return type.isF32() || (type.isInteger(16) && !matmul.lhs.isUnsigned &&
                          !matmul.rhs.isUnsigned);
}

FailureOr<TileSizes>
TileSizes::get(Operation *op, plan::BlockedAttr schedule, const Cpu &cpu,
               const Matmul &matmul,
               const std::optional<ScaledWeights> &weights) {
  if (!hasNativeOperands(matmul, cpu))
    return op->emitOpError("expected operands that --plan-prepare-cpu-matmuls "
                           "has fitted to ")
           << cpu.name;
  int64_t lanes = cpu.getLanes(), columns = schedule.getTile()[1];
  if (columns % lanes != 0)
    return op->emitOpError("expected a tile of whole vectors of ")
           << lanes << " columns, but got " << columns;
  if (matmul.m.isNumber() && isLess(matmul.m, schedule.getRows()))
    return op->emitOpError("expected at most the matmul's ")
           << matmul.m.str() << " rows, but got " << schedule.getRows();
  int64_t unit = getDepthUnit(matmul, weights);
  Extent depth =
      schedule.getDepth() == 0 ? getPaddedDepth(matmul) : schedule.getDepth();
  if (!isMultipleOf(depth, unit) ||
      !isMultipleOf(getPaddedDepth(matmul), depth))
    return op->emitOpError("expected a depth that is a multiple of ")
           << unit << " and divides " << getPaddedDepth(matmul).str()
           << ", but got " << depth.str();

  TileSizes blocking{Method::Dense, schedule.getTile()[0], columns / lanes,
                     lanes,         schedule.getRows(),    depth};
  blocking.method = chooseMethod(blocking, cpu, matmul, weights);
  return blocking;
}
