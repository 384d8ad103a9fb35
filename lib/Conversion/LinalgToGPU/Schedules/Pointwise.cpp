//===- Pointwise.cpp - Gives each thread results of its own ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules/Rows.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"

using namespace mlir;
using namespace qdq;

/// Up to this many repeats are spelled out, so that their loads are in flight
/// together and overlapping windows share theirs.
constexpr int64_t kMaxUnrolledRepeats = 8;

/// The widest vector that the kernel can read and write in one piece.
static int64_t findMaxWidth(const Group &group, int64_t narrowestBits) {
  constexpr int64_t kMaxWidth = 32;
  int64_t width = std::min(kVectorBits / narrowestBits, kMaxWidth);
  Extents shape = getShape(group.getRoot());
  Index position = linearize(group.getRootIndices(), shape);
  bool isFlat =
      llvm::all_of(group.getAccesses(), [&](const ElementRead &access) {
        Index own = linearize(access.at, getShape(access.value));
        return (!access.isLeaf && access.isAligned) || own == position ||
               own.isConstant();
      });
  // A vector that wraps around a dimension falls apart into single elements.
  for (const Extent &size : llvm::reverse(shape))
    if (size != 1)
      return isFlat ? width : getDividingWidth(size, width);
  return 1;
}

namespace {
/// What the results along one dimension of the root have in common.
struct Sharing {
  Sharing() = default;
  Sharing(const Group &group, unsigned dim);

  /// The vectors that a result reads and the next one would read again.
  double vectors = 0;
  /// The distance between the two results.
  int64_t stride = 0;
  Extent extent = 1;
};
} // namespace

Sharing::Sharing(const Group &group, unsigned dim) {
  Extents shape = getShape(group.getRoot());
  ArrayRef<Index> rootIndices = group.getRootIndices();
  Extent distance = getProduct(ArrayRef(shape).drop_front(dim + 1));
  extent = shape[dim];
  if (!distance.isNumber() || distance == 1 || isAtMost(extent, 1))
    return;
  stride = distance.getNumber();
  const Atom *own = getVariable(rootIndices[dim]);
  const Atom *innermost = getVariable(*llvm::find_if(
      llvm::reverse(rootIndices), std::not_fn(&Index::isConstant)));

  for (const ElementRead &leaf : group.getLeaves()) {
    SmallVector<const Atom *> variables = leaf.getVariables();
    if (!llvm::is_contained(variables, innermost))
      continue;
    double reads = 1;
    bool slides = false;
    for (const Index &loop : leaf.loops) {
      const Atom *reduced = getVariable(loop);
      if (!reduced || llvm::is_contained(rootIndices, loop))
        continue;
      reads *= double(reduced->extent.estimate());
      slides |= llvm::any_of(leaf.at, [&](const Index &index) {
        return index.dependsOn(reduced) && isLess(0, index.getStep(own)) &&
               isLess(index.getStep(own), reduced->extent);
      });
    }
    if (!llvm::is_contained(variables, own))
      vectors += reads;
    else if (slides)
      vectors += reads / 2;
  }
}

plan::PointwiseAttr qdq::selectPointwise(const Group &group, const Chip &chip,
                                         const Scenario &scenario) {
  Value root = group.getRoot();
  int64_t elements = scenario[getNumElements(root)];
  // What `getCount` goes by.
  int64_t usualElements = Scenario()[getNumElements(root)];

  // The narrowest tensor that streams through should fill a whole access.
  int64_t narrowest = plan::getStorageBits(root.getType());
  int64_t readsPerResult = 1;
  for (const ElementRead &leaf : group.getLeaves()) {
    if (!leaf.isBroadcast())
      narrowest =
          std::min(narrowest, plan::getStorageBits(leaf.value.getType()));
    readsPerResult =
        std::max(readsPerResult, int64_t(leaf.getCount()) / usualElements);
  }
  int64_t width = findMaxWidth(group, narrowest);

  Sharing sharing;
  for (unsigned dim : llvm::seq(getShape(root).size()))
    if (Sharing other(group, dim); other.vectors > sharing.vectors)
      sharing = other;
  // What is read again, or in a loop, takes registers for each lane of a
  // vector.
  if (readsPerResult > 1)
    width = std::min<int64_t>(width, 4);
  else if (sharing.vectors > 0)
    width = std::min<int64_t>(width, 8);

  // Every compute unit gets a wave before a thread gets more than a word.
  int64_t threadsToFill = chip.computeUnits * chip.getWaveSize();
  while (width * narrowest > 32 && elements / width < threadsToFill)
    width /= 2;
  width = std::max(width, getElementsPerByte(root));
  int64_t spare = std::max<int64_t>(elements / width / threadsToFill, 1);

  int64_t repeats = 1, stride = 0;
  if (sharing.vectors > 0 && sharing.stride % width == 0 &&
      readsPerResult <= Evaluator::kMaxUnrolledIterations) {
    stride = sharing.stride;
    repeats = std::min(spare, readsPerResult > 1 ? kMaxUnrolledRepeats : 64);
    while (sharing.extent.isNumber() &&
           !isMultipleOf(sharing.extent, repeats) && readsPerResult > 1)
      --repeats;
    if (repeats > kMaxUnrolledRepeats)
      repeats = int64_t(llvm::bit_floor(uint64_t(repeats)));
  } else if (spare >= 16 && readsPerResult == 1) {
    // With waves to spare, fewer of them set up their addresses.
    std::tie(repeats, stride) = std::pair(2, width * chip.getWaveSize());
  }

  int64_t threads = kDefaultThreads;
  while (threads > chip.getWaveSize() &&
         elements / width / repeats < threads * chip.computeUnits)
    threads /= 2;
  return plan::PointwiseAttr::get(root.getContext(), width, threads, repeats,
                                  repeats > 1 ? stride : 0);
}

/// Computes the `repeats` vectors that lie `stride` apart from `first` on.
static void emitVectors(GPUBuilder &builder, const Index &first, int64_t width,
                        int64_t repeats, int64_t stride) {
  int64_t unrolled = repeats <= kMaxUnrolledRepeats
                         ? repeats
                         : getDividingWidth(repeats, kMaxUnrolledRepeats / 2);
  auto emitBatch = [&](const Index &batch) {
    SmallVector<std::pair<Value, Index>> results;
    for (int64_t i : llvm::seq(unrolled)) {
      Index position = first + (batch * unrolled + i) * stride;
      results.emplace_back(builder.getEvaluator().evaluateRun(
                               builder.getGroup().getRoot(), position, width),
                           position + builder.getSpace().getLane(width));
    }
    for (auto &[value, position] : results)
      builder.storeResult(value, position);
  };
  // The first batch stands before the loop, and with it all that they share.
  emitBatch(0);
  builder.emitLoop(repeats / unrolled - 1, {},
                   [&](const Index &batch, ValueRange) {
                     emitBatch(batch + 1);
                     return SmallVector<Value>();
                   });
}

namespace {
/// The results from `begin` on that `threads` threads compute alike.
struct Part {
  int64_t width, repeats, stride;
  Extent begin = 0, threads = 0;
};
} // namespace

/// What a part leaves over goes to the further threads of the next one.
static std::array<Part, 3> divide(Value root, plan::PointwiseAttr schedule) {
  constexpr int64_t kMaxSingleElements = 4096;
  int64_t width = schedule.getWidth(), perByte = getElementsPerByte(root);
  std::array<Part, 3> parts = {
      {{width, schedule.getRepeats(), std::max(schedule.getStride(), width)},
       {width, 1, width},
       {perByte, 1, perByte}}};
  Extent end = roundUp(getNumElements(root), perByte);
  Extent covered = 0;
  for (Part &part : parts) {
    Extent limit = &part == &parts.back() ? end : getNumElements(root);
    Extent blocks = (limit - covered) / (part.repeats * part.stride);
    // With a symbolic size every part is compiled, so a few vectors that are
    // left over go as single elements.
    if (&part == &parts[1] && !blocks.isNumber() &&
        parts[0].repeats * parts[0].stride <= kMaxSingleElements)
      blocks = 0;
    part.begin = covered;
    part.threads = blocks * part.stride / part.width;
    covered += blocks * part.repeats * part.stride;
  }
  return parts;
}

namespace {
/// Repeats that slide a window along a dimension of symbolic size. They share
/// their reads only within a line, so each line is rounded up to whole sets of
/// repeats.
struct Lines {
  static std::optional<Lines> find(const Group &group,
                                   plan::PointwiseAttr schedule);
  void emit(GPUBuilder &builder, plan::PointwiseAttr schedule,
            const Index &id) const;

  unsigned dim;
  /// The root's shape up to `dim`, which counts sets, and then a count of
  /// vectors.
  Extents threads;
};
} // namespace

std::optional<Lines> Lines::find(const Group &group,
                                 plan::PointwiseAttr schedule) {
  if (schedule.getRepeats() == 1 ||
      schedule.getRepeats() > kMaxUnrolledRepeats ||
      llvm::none_of(group.getLeaves(),
                    std::mem_fn(&ElementRead::isInReduction)))
    return std::nullopt;
  Extents shape = getShape(group.getRoot());
  for (unsigned dim : llvm::seq(shape.size())) {
    if (shape[dim].isNumber() ||
        getProduct(ArrayRef(shape).drop_front(dim + 1)) != schedule.getStride())
      continue;
    shape.resize(dim + 1);
    shape.back() = divideCeil(shape.back(), schedule.getRepeats());
    shape.push_back(schedule.getStride() / schedule.getWidth());
    return Lines{dim, shape};
  }
  return std::nullopt;
}

void Lines::emit(GPUBuilder &builder, plan::PointwiseAttr schedule,
                 const Index &id) const {
  Extents shape = getShape(builder.getGroup().getRoot());
  Indices at = delinearize(id, threads);
  Index inner = at.pop_back_val() * schedule.getWidth() +
                builder.getSpace().getLane(schedule.getWidth());
  at.append(delinearize(inner, ArrayRef(shape).drop_front(dim + 1)));
  Index first = at[dim] * schedule.getRepeats();
  SmallVector<Value> results;
  for (int64_t i : llvm::seq(schedule.getRepeats())) {
    at[dim] = first + i;
    results.push_back(builder.evaluateRoot(at));
  }
  // LLVM would sink each result into the test before its store, where it would
  // unpack the window's elements anew.
  for (Value result : results)
    if (Type type = getElementTypeOrSelf(result);
        type.isIntOrFloat() && type.getIntOrFloatBitWidth() >= 8 &&
        type.getIntOrFloatBitWidth() * getWidth(result) % 32 == 0)
      builder.pin(builder.bitcast(result, builder.getI32Type()));
  for (int64_t i : llvm::seq(schedule.getRepeats())) {
    at[dim] = first + i;
    builder.emitIf(*builder.isWithin(at[dim], shape[dim]), [&] {
      builder.storeResult(results[i], linearize(at, shape));
    });
  }
}

Extent qdq::countWorkgroups(const Group &group, plan::PointwiseAttr schedule) {
  if (std::optional<Lines> lines = Lines::find(group, schedule))
    return divideCeil(getProduct(lines->threads), schedule.getThreads());
  Extent threads = 0;
  for (const Part &part : divide(group.getRoot(), schedule))
    threads += part.threads;
  return divideCeil(threads, schedule.getThreads());
}

LogicalResult qdq::emitKernel(plan::KernelOp kernel,
                              plan::PointwiseAttr schedule,
                              GPUBuilder &builder) {
  Value root = kernel.getRoot();
  int64_t width = schedule.getWidth(), perByte = getElementsPerByte(root);
  if (width < perByte)
    return kernel.emitOpError("expected a width that fills a byte, ")
           << perByte << ", but got " << width;

  const GPUBuilder::Thread &thread = builder.launch(
      countWorkgroups(builder.getGroup(), schedule), schedule.getThreads());
  RowsEmitter::emitUniformReductions(builder);
  Index id = thread.workgroup * schedule.getThreads() + thread.id;
  if (std::optional<Lines> lines = Lines::find(builder.getGroup(), schedule)) {
    Extent count = getProduct(lines->threads);
    builder.emitIf(*builder.isWithin(id, count), [&] {
      lines->emit(builder, schedule, builder.assumeBelow(id, count));
    });
    return success();
  }
  for (const Part &part : divide(root, schedule)) {
    if (isAtMost(part.threads, 0))
      continue;
    builder.emitIf(*builder.isWithin(id, part.threads), [&] {
      Index number = builder.assumeBelow(id, part.threads);
      int64_t columns = part.stride / part.width;
      emitVectors(builder,
                  number / columns * (part.repeats * part.stride) +
                      number % columns * part.width + part.begin,
                  part.width, part.repeats, part.stride);
    });
    id = id - part.threads;
  }
  return success();
}
