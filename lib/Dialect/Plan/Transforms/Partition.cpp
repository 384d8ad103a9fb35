//===- Partition.cpp - Chooses which tensors go to memory -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Partition.h"

#include "Analysis/Attention.h"
#include "Analysis/Group.h"
#include "Analysis/LeastSize.h"
#include "Analysis/Matmul.h"
#include "Analysis/Picks.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Programs.h"

#include <set>

using namespace mlir;
using namespace qdq;

/// Bounds the evaluator's recursion through ops that are otherwise free.
constexpr unsigned kMaxFreeDepth = 48;
/// More kernels than this are never worth recomputing for, nor analyzing.
constexpr size_t kMaxConsumers = 8;

bool qdq::namesMemory(Value value) {
  return isa<BlockArgument>(value) ||
         isa<plan::WeightOp, plan::ReuseOp, plan::ScatterOp, plan::ProgramCall>(
             value.getDefiningOp());
}

bool Partition::isInMemory(Value value) const {
  return roots.contains(value) || namesMemory(value);
}

SmallVector<Value> Partition::getSortedRoots(Block &body) const {
  SmallVector<Value> sorted;
  for (Operation &op : body)
    for (Value result : op.getResults())
      if (roots.contains(result))
        sorted.push_back(result);
  return sorted;
}

static double getElementBytes(Value value) {
  return double(plan::getStorageBits(value.getType())) / 8;
}

/// The arithmetic and the reads of a kernel, in ops.
static double getCost(const Group &group, const TargetCosts &costs) {
  double cost = 0;
  for (const ElementRead &access : group.getAccesses())
    cost += access.getCount() *
            (access.isLeaf ? costs.opsPerByte * getElementBytes(access.value)
                           : getOpsPerElement(access.value.getDefiningOp()));
  return cost;
}

static double getCountInAttention(const Attention &attention,
                                  const ElementRead &access,
                                  const TargetCosts &costs) {
  if (access.part == ElementRead::Part::Query)
    return access.getCount();
  auto rows = double(attention.rows.estimate());
  if (access.part == ElementRead::Part::Score)
    return rows * double(attention.heads.estimate()) *
           double(attention.keys.estimate());
  // Each tile of rows reads the keys anew, but only the live ones, where a
  // kernel of their own would go over a whole cache. Counting two tiles at most
  // inlines light work, such as a dequantize.
  return access.getCount() * (rows > costs.maxTileRows ? 2 : 1);
}

/// How many times a kernel makes an access. Each tile of a matmul reads its
/// operands anew, and is padded to the target's smallest tile.
static double getRepeatedCount(const Group &group, const ElementRead &access,
                               const TargetCosts &costs) {
  if (access.part == ElementRead::Part::Result)
    return access.getCount();
  if (const ElementRead *attention = group.getAttention())
    return getCountInAttention(
        Attention(attention->value.getDefiningOp<AttentionOp>()), access,
        costs);
  Extents shape = getShape(group.getMatmul()->value);
  auto own = double(shape[1].estimate()), other = double(shape[2].estimate());
  if (access.part == ElementRead::Part::MatmulRhs)
    std::swap(own, other);
  double tiles =
      std::ceil(other / std::clamp(own, costs.minTileRows, costs.maxTileRows));
  return access.getCount() * tiles * std::max(costs.minTileRows / own, 1.0);
}

/// Whether a few workgroups, one for each row, would each move too much. That
/// is so for a softmax over a vocabulary, or a norm that takes in a matmul.
static bool leavesChipIdle(const Group &group, const TargetCosts &costs) {
  constexpr int64_t kFewRows = 8;
  if (costs.maxLoneBytes == 0 || group.getRowReductions().empty())
    return false;
  Extent rows = getProduct(group.getRowShape());
  if (getLeastNonZero(rows) >= kFewRows)
    return false;
  // Other rows are no help with one of symbolic length, however long it is.
  Extent length = getNumElements(group.getRoot());
  if (rows == 1 && length != 1 && group.needsRows()) {
    if (!length.isNumber())
      return double(length.getMax()) * 2 * getElementBytes(group.getRoot()) >
             double(costs.maxLoneBytes);
    // An argmax reads such a row too, though it writes little.
    for (const ElementRead &leaf : group.getLeaves()) {
      double bytes = getElementBytes(leaf.value);
      bool isFixed = true;
      for (const Atom *variable : leaf.getVariables()) {
        bytes *= double(variable->extent.getMax());
        isFixed &= variable->extent.isNumber();
      }
      if (!isFixed && bytes > double(costs.maxLoneBytes))
        return true;
    }
  }

  // A row stays in registers, so it is read once for all its reductions.
  DenseMap<Value, double> reads = {
      {group.getRoot(), group.getAccesses().front().getCount()}};
  auto typicalRows = double(std::max<int64_t>(rows.estimate(), 1));
  for (const ElementRead &leaf : group.getLeaves()) {
    double &count = reads[leaf.value];
    bool isForAllRows =
        llvm::none_of(group.getRowDims().set_bits(), [&](int dim) {
          return llvm::is_contained(leaf.getVariables(),
                                    getVariable(group.getRootIndices()[dim]));
        });
    count = std::max(count, leaf.getCount() * (isForAllRows ? typicalRows : 1));
  }
  double bytes = 0;
  for (auto [tensor, count] : reads)
    bytes += count * getElementBytes(tensor);
  return bytes / typicalRows > double(costs.maxLoneBytes);
}

namespace {
/// Starts with a kernel for every op that computes, then inlines one root after
/// another into its consumers. The widest go first, so that the cuts which
/// remain fall on quantized tensors.
class Partitioner {
public:
  Partitioner(Block &body, const TargetCosts &costs);
  Partition run();

private:
  void enqueue(Value value);
  SetVector<Value> findConsumers(Value value);
  bool isWorthRepeating(Value value, double uses);
  void tryToInline(Value value);
  Group analyze(IndexSpace &space, Value root) {
    return Group(space, root,
                 [&](Value value) { return partition.isInMemory(value); });
  }

  const TargetCosts &costs;
  Partition partition;
  SmallVector<Value> candidates;
  /// A candidate's position among them.
  DenseMap<Value, size_t> positions;
  /// How many sizes are read before a candidate.
  DenseMap<Value, unsigned> readsBefore;
  /// Negated element widths and positions.
  std::set<std::pair<int64_t, size_t>> queue;
  /// The ops that read each value, in a body or as an operand.
  DenseMap<Value, SmallVector<Operation *, 2>> readers;
};
} // namespace

Partitioner::Partitioner(Block &body, const TargetCosts &costs) : costs(costs) {
  DenseSet<Operation *> live = {body.getTerminator()};
  DenseSet<Value> results(llvm::from_range,
                          body.getTerminator()->getOperands());
  for (auto check : body.getOps<plan::CheckOp>()) {
    live.insert(check);
    results.insert(check.getCondition());
  }
  live.insert_range(body.getOps<plan::ReadOp>());
  live.insert_range(body.getOps<plan::ProgramCall>());
  for (Operation &op : llvm::reverse(body)) {
    if (!live.contains(&op) || isa<plan::WeightOp>(op))
      continue;
    for (Value source : getSources(&op)) {
      readers[source].push_back(&op);
      live.insert(source.getDefiningOp());
    }
  }

  DenseSet<Value> constants;
  DenseMap<Value, unsigned> freeDepths;
  unsigned numReads = 0;
  for (Operation &op : body) {
    numReads += isa<plan::ReadOp>(op);
    if (!live.contains(&op) ||
        isa<plan::ReuseOp, plan::ScatterOp, plan::ProgramCall>(op))
      continue;
    SmallVector<Value> sources = getSources(&op);
    unsigned depth = 0;
    for (Value source : sources)
      depth = std::max(depth, freeDepths.lookup(source) + 1);
    // What is left of a constant expands it, so storing that would undo the
    // point of quantized weights.
    bool isConstant = isa<plan::WeightOp>(op) ||
                      (!isReduction(&op) && !isScheduledMatmul(&op) &&
                       !isa<AttentionOp>(op) && !irregular::isIrregular(&op) &&
                       llvm::all_of(sources, [&](Value source) {
                         return constants.contains(source);
                       }));
    bool isFree = isConstant || isView(&op) || isa<linalg::FillOp>(op) ||
                  picksMatrices(&op);

    for (Value result : op.getResults()) {
      if (isConstant)
        constants.insert(result);
      if (getNumElements(result) == 0 || isa<plan::WeightOp>(op) ||
          !readers.contains(result))
        continue;
      bool isPinned = results.contains(result) || depth > kMaxFreeDepth ||
                      plan::isStored(&op);
      if (!isa<ShapedType>(result.getType()) || (isFree && !isPinned)) {
        freeDepths[result] = depth;
        continue;
      }
      partition.roots.insert(result);
      if (isPinned)
        continue;
      positions[result] = candidates.size();
      readsBefore[result] = numReads;
      candidates.push_back(result);
    }
  }
}

void Partitioner::enqueue(Value value) {
  if (partition.roots.contains(value) && positions.contains(value))
    queue.emplace(-plan::getStorageBits(value.getType()), positions[value]);
}

/// The roots whose kernels read `value`, or some that are too many.
SetVector<Value> Partitioner::findConsumers(Value value) {
  SetVector<Value> consumers, inlined;
  inlined.insert(value);
  for (size_t next = 0; next < inlined.size(); ++next) {
    for (Operation *reader : readers[inlined[next]]) {
      for (Value result : reader->getResults())
        (partition.roots.contains(result) ? consumers : inlined).insert(result);
      if (consumers.size() > kMaxConsumers)
        return consumers;
    }
  }
  return consumers;
}

/// Whether to compute each element of `value` `uses` times, instead of storing
/// it.
bool Partitioner::isWorthRepeating(Value value, double uses) {
  IndexSpace space;
  Group group = analyze(space, value);
  // A size from data is estimated as small. So in a chain of filters, each
  // would repeat all those before it, in code and in time.
  for (const ElementRead &access : group.getAccesses())
    if (!access.isLeaf && readsBefore.contains(access.value) &&
        readsBefore.at(access.value) < readsBefore.at(value))
      return false;
  double saved = costs.opsPerByte * getElementBytes(value) *
                 double(getNumElements(value).estimate()) * (1 + uses);
  return (uses - 1) * getCost(group, costs) <= saved + costs.opsPerLaunch;
}

void Partitioner::tryToInline(Value value) {
  SetVector<Value> consumers = findConsumers(value);
  if (consumers.size() > kMaxConsumers)
    return;

  IndexSpace space;
  partition.roots.erase(value);
  auto elements = double(getNumElements(value).estimate());
  double uses = 0;
  SmallVector<Value> neighbours;
  bool isFusible = llvm::all_of(consumers, [&](Value consumer) {
    Group merged = analyze(space, consumer);
    if (!merged.isFusible())
      return false;
    std::set<Indices> counted;
    for (const ElementRead &access : merged.getAccesses()) {
      if (access.value == value && counted.insert(access.at).second)
        uses += getRepeatedCount(merged, access, costs) / elements;
      if (access.isLeaf)
        neighbours.push_back(access.value);
    }
    return !leavesChipIdle(merged, costs);
  });

  if (!isFusible || (uses > 1 && !isWorthRepeating(value, uses))) {
    partition.roots.insert(value);
    return;
  }
  // The merge changed what the roots around it would cost to inline.
  for (Value neighbour : llvm::concat<const Value>(neighbours, consumers))
    enqueue(neighbour);
}

Partition Partitioner::run() {
  for (Value candidate : candidates)
    enqueue(candidate);
  while (!queue.empty())
    tryToInline(candidates[queue.extract(queue.begin()).value().second]);
  return std::move(partition);
}

Partition qdq::partitionIntoKernels(Block &body, const TargetCosts &costs) {
  return Partitioner(body, costs).run();
}
