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

static Extent getPaddedDepth(const TileSizes &blocking, const Matmul &matmul) {
  return roundUp(matmul.k, blocking.getStepDepth(matmul));
}

/// What the depth of a block must be a multiple of.
static int64_t getDepthUnit(const TileSizes &blocking, const Matmul &matmul,
                            const std::optional<ScaledWeights> &weights) {
  return weights ? weights->blockSize : blocking.getStepDepth(matmul);
}

/// Whether columns may take several lanes each.
static bool canFold(const Matmul &matmul,
                    const std::optional<ScaledWeights> &weights) {
  return !weights && matmul.k.isNumber() && matmul.n.isNumber() &&
         !matmul.getAccumulatorType().isInteger(64);
}

/// A tile of `columns`, in the widest vectors that divide it.
static TileSizes makeTile(int64_t rows, int64_t columns, const Cpu &cpu) {
  int64_t lanes = std::gcd(columns, cpu.getLanes());
  TileSizes tile{Method::Dense, rows, columns / lanes, lanes};
  tile.folds = cpu.getLanes() / lanes;
  return tile;
}

static int64_t countRegisters(const TileSizes &blocking, const Cpu &cpu) {
  int64_t vectors = blocking.getVectorsPerPass();
  int64_t sums = blocking.tileRows * vectors;
  int64_t operands = blocking.tileRows == 1 ? 2 : vectors + 1;
  if (blocking.algorithm == Algorithm::Crossed)
    return sums + 2 * (operands + 1);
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

bool TileSizes::fitsRegisters(const Cpu &cpu) const {
  return countRegisters(*this, cpu) <= cpu.vectorRegisters;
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
  if (blocking.folds == 1)
    return (tiles * step + staging) * panels;

  // The rows may need a copy for such long steps, and each halving of a sum's
  // lanes takes two shuffles and an addition.
  auto steps =
      double(divideCeil(matmul.k, blocking.getStepDepth(matmul)).getNumber());
  double adding = 1.5 * rows * vectors * llvm::Log2_64(blocking.folds);
  return tiles * panels * (steps * (step + rows / 2) + adding) /
         double(divideCeil(matmul.k, getGroupSize(matmul)).getNumber());
}

static TileSizes selectTile(const Cpu &cpu, const Matmul &matmul,
                            const std::optional<ScaledWeights> &weights) {
  // A row of a convolution needs a general register for its address.
  constexpr int64_t kMaxRows = 10, kMaxVectors = 8;
  TileSizes best;
  double leastCycles = INFINITY;
  SmallVector<int64_t> widths;
  for (int64_t vectors : llvm::seq_inclusive<int64_t>(1, kMaxVectors))
    widths.push_back(vectors * cpu.getLanes());
  if (canFold(matmul, weights) && isLess(matmul.n, cpu.getLanes()))
    llvm::append_range(widths, llvm::seq(matmul.n.getNumber(), cpu.getLanes()));
  for (int64_t rows : llvm::seq_inclusive<int64_t>(
           1, std::clamp<int64_t>(matmul.m.estimate(), 1, kMaxRows))) {
    for (int64_t columns : widths) {
      TileSizes tile = makeTile(rows, columns, cpu);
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
  return blocking.fitRows(matmul.m, wanted);
}

int64_t TileSizes::fitRows(const Extent &m, int64_t wanted) const {
  if (!m.isNumber())
    return wanted * tileRows;
  int64_t tiles = divideCeilSigned(m.getNumber(), tileRows);
  // The last block overlaps the one before it, which should waste little.
  auto getWaste = [&](int64_t blocks) {
    return divideCeilSigned(tiles, blocks) * blocks - tiles;
  };
  int64_t fewest = std::max<int64_t>(tiles / wanted, 1), blocks = fewest;
  for (int64_t more : llvm::seq_inclusive(fewest, 2 * fewest))
    if (getWaste(more) < getWaste(blocks) && getWaste(blocks) * 100 > tiles)
      blocks = more;
  return std::min(divideCeilSigned(tiles, blocks) * tileRows, m.getNumber());
}

Extent TileSizes::shareRows(const Extent &m) const {
  if (m.isNumber() || getTiles() == 1)
    return rows;
  Extent tiles = divideCeil(m, tileRows);
  Extent blocks = divideCeil(tiles, rows / tileRows);
  return maximum(divideCeil(tiles, blocks), 1) * tileRows;
}

static Extent selectDepth(const TileSizes &blocking, const Matmul &matmul,
                          int64_t unit) {
  if (!matmul.k.isNumber())
    return getPaddedDepth(blocking, matmul);
  int64_t whole = getPaddedDepth(blocking, matmul).getNumber();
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
  blocking.depth =
      selectDepth(blocking, matmul, getDepthUnit(blocking, matmul, weights));
  return blocking;
}

SmallVector<TileSizes, 6>
TileSizes::getNeighbors(const Cpu &cpu, const Matmul &matmul,
                        const std::optional<ScaledWeights> &weights) const {
  SmallVector<TileSizes, 6> neighbors;
  auto add = [&](int64_t ownTileRows, int64_t tiles, const Extent &ownDepth) {
    TileSizes other = *this;
    other.tileRows = ownTileRows;
    other.rows = tiles * ownTileRows;
    other.depth = ownDepth;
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
  if (!depth.isNumber() || algorithm != Algorithm::Direct ||
      method == Method::Skinny || method == Method::Int8)
    return neighbors;
  for (int64_t other : {depth.getNumber() / 2, depth.getNumber() * 2})
    if (other > 0 && other % getDepthUnit(*this, matmul, weights) == 0 &&
        isMultipleOf(getPaddedDepth(*this, matmul), other))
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
  few.depth = getPaddedDepth(few, matmul);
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

/// To stage a panel for an algorithm takes as long as a few rows do without.
static TileSizes makeDirect(const TileSizes &many, const Matmul &matmul) {
  constexpr int64_t kMaxRows = 3;
  TileSizes few = many;
  few.algorithm = Algorithm::Direct;
  few.depth = getPaddedDepth(few, matmul);
  few.tileRows = 1;
  few.rows = kMaxRows;
  return few;
}

std::optional<TileSizes> qdq::selectForFewRows(const TileSizes &many,
                                               const Cpu &cpu,
                                               const Matmul &matmul) {
  if (matmul.m.isNumber() || many.algorithm == Algorithm::Winograd)
    return std::nullopt;
  TileSizes few = many;
  if (many.method == Method::Dequantized)
    few = makeSkinny(many, cpu, matmul);
  else if (many.algorithm != Algorithm::Direct && isOftenOne(matmul.m))
    few = makeDirect(many, matmul);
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
  if (type.isInteger(8))
    return cpu.byteDot && matmul.lhs.isUnsigned != matmul.rhs.isUnsigned;
  return type.isF32() || (type.isInteger(16) && !matmul.lhs.isUnsigned &&
                          !matmul.rhs.isUnsigned);
}

/// Emits an error at `op` unless the algorithm, which is not the direct one,
/// can take `blocking`.
static LogicalResult verifyAlgorithm(Operation *op, const TileSizes &blocking,
                                     const Matmul &matmul, const Cpu &cpu) {
  Algorithm algorithm = blocking.algorithm;
  bool isChained = algorithm == Algorithm::Chained;
  if (!matmul.lhs.getElementType().isInteger(isChained ? 8 : 16) ||
      !matmul.k.isNumber() || !matmul.getAccumulatorType().isInteger(32) ||
      (isChained && (cpu.accumulatesBytes() || !matmul.lhs.isUnsigned)))
    return op->emitOpError("expected integers, a fixed K and sums of 32 bits "
                           "for the algorithm ")
           << getName(algorithm, op->getContext());
  if (isChained)
    return success();
  if (overlaysColumns(algorithm) && blocking.vectors % 4 != 0)
    return op->emitOpError("expected a multiple of ")
           << 4 * blocking.lanes << " columns to overlay, but got "
           << blocking.getColumns();
  int64_t unit = algorithm == Algorithm::Crossed ? 4 : 2,
          depth = blocking.depth.getNumber(), most = getMaxDepth(algorithm);
  if (depth % unit != 0 || depth > most)
    return op->emitOpError("expected a depth that is a multiple of ")
           << unit << " and at most " << most << ", but got " << depth;
  if (algorithm == Algorithm::Winograd &&
      SlidingWindow::match(matmul)->channels % depth != 0)
    return op->emitOpError("expected a depth that divides the channels, but "
                           "got ")
           << depth;
  return success();
}

FailureOr<TileSizes>
TileSizes::get(Operation *op, plan::BlockedAttr schedule, const Cpu &cpu,
               const Matmul &matmul,
               const std::optional<ScaledWeights> &weights) {
  if (!hasNativeOperands(matmul, cpu))
    return op->emitOpError("expected operands that --plan-prepare-cpu-matmuls "
                           "has fitted to ")
           << cpu.name;
  FailureOr<Algorithm> algorithm = getAlgorithm(op, schedule);
  if (failed(algorithm))
    return failure();
  // A kernel that is too large may have left its windows to another. Winograd's
  // sizes suit the direct loops too.
  if (*algorithm == Algorithm::Winograd && !SlidingWindow::match(matmul))
    *algorithm = Algorithm::Direct;
  TileSizes blocking =
      makeTile(schedule.getTile()[0], schedule.getTile()[1], cpu);
  blocking.algorithm = *algorithm;
  blocking.rows = schedule.getRows();
  Extent whole = getPaddedDepth(blocking, matmul);
  blocking.depth = schedule.getDepth() == 0 ? whole : schedule.getDepth();

  bool isDirect = *algorithm == Algorithm::Direct;
  if (blocking.folds > 1 && !(isDirect && canFold(matmul, weights) &&
                              blocking.getColumns() < cpu.getLanes()))
    return op->emitOpError("expected a tile of whole vectors of ")
           << cpu.getLanes() << " columns, but got " << blocking.getColumns();
  if (matmul.m.isNumber() && isLess(matmul.m, schedule.getRows()))
    return op->emitOpError("expected at most the matmul's ")
           << matmul.m.str() << " rows, but got " << schedule.getRows();
  if (!isDirect && failed(verifyAlgorithm(op, blocking, matmul, cpu)))
    return failure();
  int64_t unit = getDepthUnit(blocking, matmul, weights);
  if ((isDirect || *algorithm == Algorithm::Chained) &&
      !(isMultipleOf(blocking.depth, unit) &&
        isMultipleOf(whole, blocking.depth)))
    return op->emitOpError("expected a depth that is a multiple of ")
           << unit << " and divides " << whole.str() << ", but got "
           << blocking.depth.str();
  blocking.method = chooseMethod(blocking, cpu, matmul, weights);
  return blocking;
}
