//===- IntegerCosts.cpp - Chooses an algorithm and its tiles --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Matmul/IntegerCosts.h"

#include "Analysis/LeastSize.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"

using namespace mlir;
using namespace qdq;
using llvm::divideCeilSigned;

/// The vectors in a tile of the chained algorithm. More would shorten its
/// chains.
constexpr int64_t kChainedVectors = 2;

//===----------------------------------------------------------------------===//
// The weights
//===----------------------------------------------------------------------===//

static int64_t decode(uint8_t byte, const MatmulOperand &operand) {
  return operand.isUnsigned ? byte
                            : llvm::SignExtend64(byte, operand.getBits());
}

/// The bytes of a constant, one for each element.
static std::vector<uint8_t> readCodes(Value constant) {
  std::optional<Tensor> tensor = tryEvaluateConstant(constant);
  if (!tensor)
    return {};
  return plan::getStorageBits(constant.getType()) < 8
             ? tensor->unpack()
             : std::move(*tensor).takeBytes();
}

/// Cuts a few panels into chains, as the kernel will, and gives how many there
/// are for each step.
static double countChains(const MatmulOperand &rhs, int64_t shift,
                          int64_t columns) {
  constexpr int64_t kSamples = 8, kStepDepth = 4;
  std::vector<uint8_t> codes = readCodes(rhs.value);
  int64_t depth = getShape(rhs.value).back().getNumber();
  int64_t panels = int64_t(codes.size()) / depth / columns;
  int64_t chains = 0, steps = 0;
  for (int64_t panel = 0; panel < panels; panel += panels / kSamples + 1) {
    // For each lane, its positive weights and its negative ones.
    std::vector<int64_t> chain(columns * kStepDepth, kMaxChainWeight);
    for (int64_t k = 0; k + kStepDepth <= depth; k += kStepDepth, ++steps) {
      std::vector<int64_t> own(chain.size());
      for (int64_t i : llvm::seq(columns * kStepDepth)) {
        int64_t column = panel * columns + i / kStepDepth;
        int64_t weight =
            decode(codes[column * depth + k + i % kStepDepth], rhs) - shift;
        own[i / 2 * 2 + (weight < 0)] += std::abs(weight);
      }
      llvm::transform(llvm::zip_equal(chain, own), chain.begin(),
                      [](auto both) { return std::apply(std::plus(), both); });
      if (*llvm::max_element(chain) <= kMaxChainWeight)
        continue;
      chains += *llvm::max_element(own) > kMaxChainWeight ? 2 : 1;
      chain = own;
    }
  }
  return steps == 0 ? 2 : double(chains) / double(steps);
}

RhsValues::RhsValues(MatmulOperand rhs, bool isConstant, const Cpu &cpu)
    : isConstant(isConstant),
      least(rhs.isUnsigned ? 0 : llvm::minIntN(rhs.getBits())),
      greatest(least + int64_t(llvm::maxUIntN(rhs.getBits()))) {
  if (!isConstant || !llvm::is_contained({2U, 4U, 8U}, rhs.getBits()))
    return;
  // A view holds nothing that its source does not, and takes longer to read.
  Value source = rhs.value;
  while (isView(source.getDefiningOp()) &&
         !source.getDefiningOp<tensor::PadOp>())
    source = source.getDefiningOp()->getOperand(0);
  std::vector<uint8_t> codes = readCodes(source);
  if (codes.empty())
    return;
  std::array<int64_t, 256> counts = {};
  for (uint8_t code : codes)
    ++counts[code];
  auto count = [&](int64_t value) {
    return counts[value & llvm::maxUIntN(rhs.getBits())];
  };
  while (count(least) == 0)
    ++least;
  while (count(greatest) == 0)
    --greatest;

  // With larger weights on average, few chains would be longer than two steps.
  constexpr int64_t kMaxMean = 16;
  int64_t shift = fitsSignedByte() ? 0 : 128, total = 0;
  for (int64_t value : llvm::seq_inclusive(least, greatest))
    total += count(value) * std::abs(value - shift);
  if (cpu.byteDot && !cpu.accumulatesBytes() &&
      total <= kMaxMean * int64_t(codes.size()))
    chainsPerStep = countChains(rhs, shift, kChainedVectors * cpu.getLanes());
}

std::optional<StringRef> qdq::findObstacle(Algorithm algorithm, const Cpu &cpu,
                                           const Matmul &matmul,
                                           const RhsValues &rhs) {
  if (algorithm == Algorithm::Direct)
    return std::nullopt;
  if (!matmul.k.isNumber())
    return "a fixed K";
  if (algorithm == Algorithm::Chained &&
      (!cpu.byteDot || cpu.accumulatesBytes()))
    return "a CPU that has vpmaddubsw and no VNNI";
  if (algorithm == Algorithm::Crossed &&
      rhs.least == (rhs.fitsSignedByte() ? INT8_MIN : 0))
    return "weights that are known to leave out their least code";
  if (algorithm == Algorithm::Winograd &&
      !(rhs.isConstant && SlidingWindow::match(matmul)))
    return "a 3x3 convolution with steps of 1, constant weights and an even "
           "number of channels";
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// The times
//===----------------------------------------------------------------------===//

namespace {
/// A blocking, and its time in simple vector instructions, of which a Zen 3
/// runs about three in a cycle.
struct Candidate {
  TileSizes blocking;
  double time = INFINITY;

  bool operator<(const Candidate &other) const { return time < other.time; }
};
} // namespace

/// The time to add one vector of products to the sums. An instruction that does
/// it alone has only two of the pipes.
static double getDotTime(const Cpu &cpu) {
  return cpu.accumulatesBytes() ? 1.5 : 2;
}

/// What the loads of a register tile add to the time of its arithmetic.
static double getLoadFactor(int64_t rows, int64_t vectors) {
  return 1 + double(rows + 2 * vectors) / double(12 * rows * vectors);
}

/// `size`, with what the last of its pieces leaves unused.
static double pad(const Extent &size, int64_t piece) {
  return size.isNumber() ? double(roundUp(size, piece).getNumber())
                         : double(size.estimate()) + double(piece - 1) / 2;
}

static double estimateDirect(const Cpu &cpu, const Matmul &matmul) {
  constexpr int64_t kRows = 6, kVectors = 2;
  double steps = pad(matmul.k, 4) / (cpu.accumulatesBytes() ? 4 : 2);
  double widening = cpu.accumulatesBytes() ? 0 : 1;
  double columns = pad(matmul.n, cpu.getLanes());
  // Folded columns waste no lanes, but each row costs about one more.
  if (matmul.n.isNumber() && isLess(matmul.n, cpu.getLanes()))
    columns = double(matmul.n.getNumber() + 1);
  return columns / double(cpu.getLanes()) * steps *
         (double(matmul.m.estimate()) * getDotTime(cpu) *
              getLoadFactor(kRows, kVectors) +
          widening);
}

static double estimateOverlaid(const TileSizes &blocking, const Cpu &cpu,
                               const Matmul &matmul) {
  bool isCrossed = blocking.algorithm == Algorithm::Crossed;
  // Multiplications then seldom wait for their pipes, if the loads keep up.
  constexpr int64_t kEnoughSums = 8;
  bool gains = isCrossed && cpu.hasSpareAdders &&
               blocking.tileRows * blocking.getVectorsPerPass() >= kEnoughSums;
  double gain = gains ? 0.92 : 1;
  auto blocks = double(divideCeil(matmul.k, blocking.depth).getNumber());
  double steps = blocks * double(blocking.depth.getNumber()) / 2;
  double rows = pad(matmul.m, blocking.tileRows);
  auto items = double(divideCeilSigned(matmul.m.estimate(), blocking.rows));

  // These are for four vectors of columns.
  double multiplying =
      3 * getDotTime(cpu) * gain *
      getLoadFactor(blocking.tileRows, blocking.getVectorsPerPass());
  double staging = isCrossed ? 16 : 14, separating = 22;
  double groups =
      pad(matmul.n, blocking.getColumns()) / double(4 * blocking.lanes);
  double rowTerms = 3 * steps / double(blocking.lanes) + 10 * blocks;
  return groups * (steps * (rows * multiplying + items * staging) +
                   rows * blocks * separating) +
         rows * rowTerms;
}

/// Staging a panel takes as long as multiplying three rows by it, so an item
/// has many rows, unless that leaves too few items for the threads.
static int64_t selectOverlaidRows(const TileSizes &blocking,
                                  const Matmul &matmul) {
  constexpr int64_t kManyRows = 192, kFewRows = 96, kFewItems = 8;
  int64_t panels = matmul.batch.estimate() *
                   divideCeilSigned(matmul.n.estimate(), blocking.getColumns());
  int64_t rows = kManyRows;
  if (matmul.m.isNumber())
    rows =
        std::clamp(matmul.m.getNumber() * panels / kFewItems, kFewRows, rows);
  return blocking.fitRows(matmul.m, rows / blocking.tileRows);
}

static Candidate selectOverlaid(Algorithm algorithm, const Cpu &cpu,
                                const Matmul &matmul) {
  constexpr int64_t kMaxRows = 8;
  int64_t unit = algorithm == Algorithm::Crossed ? 4 : 2;
  int64_t most = getMaxDepth(algorithm);
  Extent blocks = divideCeil(matmul.k, most / unit * unit);
  Extent depth = roundUp(divideCeil(matmul.k, blocks), unit);
  Candidate best;
  for (int64_t vectors : {4, 8}) {
    for (int64_t rows : llvm::seq_inclusive<int64_t>(
             1, std::clamp<int64_t>(matmul.m.getMax(), 1, kMaxRows))) {
      TileSizes tile{TileSizes::Method::Dense, rows, vectors, cpu.getLanes()};
      tile.algorithm = algorithm;
      tile.depth = depth;
      tile.rows = selectOverlaidRows(tile, matmul);
      if (tile.fitsRegisters(cpu))
        best = std::min(best, {tile, estimateOverlaid(tile, cpu, matmul)});
    }
  }
  return best;
}

static Candidate selectWinograd(const Cpu &cpu, const Matmul &matmul) {
  constexpr int64_t kMaxRows = 8, kMaxPatches = 64, kMaxChannels = 128;
  constexpr double kPoints = SlidingWindow::kPoints * SlidingWindow::kPoints;
  // For one vector: of the weights at a point, and of a whole patch.
  constexpr double kWeightsTime = 8, kPatchTime = 320;
  SlidingWindow window = *SlidingWindow::match(matmul);
  int64_t depth = std::min(window.channels, kMaxChannels);
  while (window.channels % depth != 0)
    depth -= 2;

  // A symbolic batch is often of one image.
  Extents grid = window.getPatches();
  Extent all = getProduct(grid),
         patches = getLeastNonZero(grid[0]) * grid[1] * grid[2];
  int64_t items = divideCeilSigned(patches.estimate(), kMaxPatches);
  Candidate best;
  for (int64_t vectors : {1, 2, 4}) {
    for (int64_t rows : llvm::seq_inclusive<int64_t>(1, kMaxRows)) {
      TileSizes tile{TileSizes::Method::Dense, rows, vectors, cpu.getLanes()};
      tile.algorithm = Algorithm::Winograd;
      tile.depth = depth;
      tile.rows =
          roundUp(all.isNumber() ? divideCeil(all, items) : kMaxPatches, rows)
              .getNumber();
      double columns = pad(matmul.n, tile.getColumns()) / double(tile.lanes);
      double perStep =
          pad(patches, rows) * getDotTime(cpu) * getLoadFactor(rows, vectors) +
          double(items) * kWeightsTime;
      double transforms =
          columns * double(divideCeilSigned(window.channels, depth)) +
          double(divideCeilSigned(window.channels, 2 * tile.lanes));
      double time = columns * kPoints * double(window.channels) / 2 * perStep +
                    double(patches.estimate()) * transforms * kPatchTime;
      if (tile.fitsRegisters(cpu) && !isLess(matmul.m, tile.rows))
        best = std::min(best, {tile, time * double(all.estimate()) /
                                         double(patches.estimate())});
    }
  }
  return best;
}

static Candidate selectChained(const Cpu &cpu, const Matmul &matmul,
                               double chainsPerStep) {
  // Each step of staging waits for the one before, so items are large.
  constexpr int64_t kManyRows = 1024, kMaxRows = 10, kMaxDepth = 4096;
  constexpr double kStagingTime = 24, kStepTime = 2.1, kChainTime = 4;
  TileSizes tile{TileSizes::Method::Dense,
                 std::clamp<int64_t>(matmul.m.getMax(), 1, kMaxRows),
                 kChainedVectors, cpu.getLanes()};
  tile.algorithm = Algorithm::Chained;
  while (!tile.fitsRegisters(cpu))
    --tile.tileRows;
  tile.rows = tile.fitRows(matmul.m, kManyRows / tile.tileRows);
  int64_t steps = divideCeil(matmul.k, 4).getNumber(),
          blocks = divideCeilSigned(4 * steps, kMaxDepth);
  while (steps % blocks != 0)
    ++blocks;
  tile.depth = 4 * steps / blocks;

  auto items = double(divideCeilSigned(matmul.m.estimate(), tile.rows));
  double chains = double(steps) * chainsPerStep + double(blocks);
  return {tile, pad(matmul.n, tile.getColumns()) / double(tile.lanes) *
                    (pad(matmul.m, tile.tileRows) *
                         (double(steps) * kStepTime + chains * kChainTime) +
                     items * double(steps) * kStagingTime)};
}

static Candidate select(Algorithm algorithm, const Cpu &cpu,
                        const Matmul &matmul, double chainsPerStep = 0) {
  if (algorithm == Algorithm::Chained)
    return selectChained(cpu, matmul, chainsPerStep);
  return algorithm == Algorithm::Winograd
             ? selectWinograd(cpu, matmul)
             : selectOverlaid(algorithm, cpu, matmul);
}

Algorithm qdq::chooseAlgorithm(const Cpu &cpu, const Matmul &matmul,
                               const RhsValues &rhs) {
  // The direct loops need the least staging and the least code, so another
  // algorithm must win clearly. It may also need sums of the operands at run
  // time, to make up for a shift to signed bytes.
  double margin = cpu.accumulatesBytes() || !rhs.isConstant ? 0.8 : 0.95;
  Candidate best{{}, margin * estimateDirect(cpu, matmul)};
  for (Algorithm algorithm : {Algorithm::Overlaid, Algorithm::Crossed,
                              Algorithm::Winograd, Algorithm::Chained})
    if (!findObstacle(algorithm, cpu, matmul, rhs))
      best = std::min(best, select(algorithm, cpu, matmul, rhs.chainsPerStep));
  return best.blocking.algorithm;
}

TileSizes qdq::selectTileSizes(Algorithm algorithm, const Cpu &cpu,
                               const Matmul &matmul,
                               const std::optional<ScaledWeights> &weights) {
  return algorithm == Algorithm::Direct
             ? TileSizes::select(cpu, matmul, weights)
             : select(algorithm, cpu, matmul).blocking;
}
