//===- SelectSchedule.cpp - Picks a kernel's schedule, or variants --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules/Schedules.h"

#include "Conversion/LinalgToGPU/Attention/Launches.h"
#include "Conversion/LinalgToGPU/Irregular/Irregular.h"
#include "Conversion/LinalgToGPU/Streamed/SelectStream.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;

namespace {
/// The sizes up to `limit` get the schedule that is best at `typical`.
struct Band {
  int64_t limit, typical;
};
} // namespace

/// The number of short rows matters too little for a variant. Few long ones
/// want a workgroup each.
constexpr Band kRowCounts[] = {{256, 16}, {kNoLimit, 1024}};
constexpr int64_t kLongRow = 1024;
/// A short row wants few threads, and a long one many.
constexpr Band kRowLengths[] = {{64, 32}, {2048, 256}, {kNoLimit, 8192}};

static Attribute selectFor(const Group &group, const Chip &chip,
                           const Scenario &scenario) {
  if (plan::RowsAttr rows = selectRows(group, chip, scenario))
    return rows;
  return selectPointwise(group, chip, scenario);
}

/// For a kernel without a scheduled matmul.
static Attribute selectVariants(const Group &group, const Chip &chip) {
  Extent size = getNumElements(group.getRoot());
  // A small tensor is spread over the chip. Once it has a few elements for each
  // lane there, it is read in wide vectors. Sliding windows give a thread much
  // more work, so they wait for twice as many.
  int64_t lanes = chip.computeUnits * chip.getWaveSize();
  int64_t perLane = group.getRowReductions().empty() ? 4 : 8;
  // Tuned for a larger size, a thread would do yet more, which gains little and
  // takes long to compile.
  int64_t large = std::max<int64_t>(16 * lanes, 1 << 18);
  const Band elementCounts[] = {{perLane * lanes - 1, 2 * lanes},
                                {kNoLimit, large}};
  ArrayRef<Band> bands = elementCounts;
  // The parts of a symbolic row are few, and usually short, but may be long.
  bool mayHaveLongRows = size.isNumber() && !group.getRowReductions().empty() &&
                         !getRowLength(group).isNumber();
  if (mayHaveLongRows || selectRows(group, chip, Scenario())) {
    size = getRowLength(group);
    bands = kRowLengths;
    if (size.isNumber()) {
      bands = ArrayRef(kRowCounts).drop_front(size.getNumber() < kLongRow);
      size = getProduct(group.getRowShape());
    }
  }
  if (size.isNumber())
    return selectFor(group, chip, Scenario());
  return joinVariants(
      size, llvm::map_to_vector(bands, [&](Band band) {
        return SizedSchedule{
            band.limit, selectFor(group, chip, Scenario(size, band.typical))};
      }));
}

/// Where tiles run on the vector unit, a few rows are better off as plain
/// reductions. Adds such a variant to `tiled` if M is symbolic.
static Attribute addFewRows(plan::KernelOp kernel, const Matmul &matmul,
                            Attribute tiled, const Chip &chip) {
  const MatrixInstruction *instruction = findInstruction(chip, matmul);
  auto single = dyn_cast<plan::TiledAttr>(tiled);
  if (matmul.m.isNumber() || !instruction || !instruction->substitute ||
      (single && single.getGiven()) || isStreamed(tiled) ||
      Scenario(matmul.m, 1)[matmul.m] >= kMinTiledRows)
    return tiled;
  OwningOpRef<plan::KernelOp> plain = copyWithPlainMatmul(kernel);
  IndexSpace space;
  SmallVector<SizedSchedule> schedules = {
      {kMinTiledRows - 1,
       selectFor(analyzeKernel(space, *plain), chip, Scenario(matmul.m, 1))}};
  for (const Variant &variant : Variant::list(tiled))
    if (variant.limit >= kMinTiledRows)
      schedules.push_back({variant.limit, variant.schedule});
  // A lone schedule would be taken for one of a kernel without a matmul.
  Attribute joined = joinVariants(matmul.m, schedules);
  return isa<plan::VariantsAttr>(joined) ? joined : tiled;
}

Attribute qdq::selectSchedule(plan::KernelOp kernel, const Chip &chip) {
  if (Attribute given = kernel.getScheduleAttr())
    return given;
  if (Operation *op = irregular::findUnderReshapes(kernel.getRoot()))
    return irregular::selectSchedule(op, chip);
  IndexSpace space;
  Group group = analyzeStage(space, kernel.getRoot());
  if (const ElementRead *attention = group.getAttention())
    return attention->value.getDefiningOp()->getAttr(plan::kScheduleAttrName);
  if (!group.getMatmul())
    return selectVariants(group, chip);
  Operation *op = group.getMatmul()->value.getDefiningOp();
  Attribute tiled = op->getAttr(plan::kScheduleAttrName);
  std::optional<Matmul> matmul = Matmul::match(op);
  return matmul ? addFewRows(kernel, *matmul, tiled, chip) : tiled;
}

/// Gives nothing for a schedule that the kernel cannot have.
static std::optional<Extent> findGridSize(plan::KernelOp kernel,
                                          Attribute schedule) {
  if (irregular::findUnderReshapes(kernel.getRoot()))
    return std::nullopt;
  IndexSpace space;
  Group group = analyzeStage(space, kernel.getRoot());
  return TypeSwitch<Attribute, std::optional<Extent>>(schedule)
      .Case<plan::PointwiseAttr, plan::RowsAttr>(
          [&](auto own) { return countWorkgroups(group, own); })
      .Case<plan::TiledAttr, plan::StreamedAttr, plan::ChainedAttr>(
          [&](auto own) {
            return group.getMatmul()
                       ? std::optional(countWorkgroups(group, own))
                       : std::nullopt;
          })
      .Case([&](plan::OnlineAttr own) -> std::optional<Extent> {
        std::optional<Attention> attention = Attention::find(kernel);
        return attention ? std::optional(countWorkgroups(*attention, own))
                         : std::nullopt;
      })
      .Default(std::nullopt);
}

std::optional<Extent> qdq::countPartials(plan::KernelOp kernel,
                                         Attribute schedule) {
  if (!isa<plan::VariantsAttr>(schedule) &&
      getNumElements(kernel.getRoot()).isNumber())
    return findGridSize(kernel, schedule);
  Extent rows = 0;
  for (const Variant &variant : Variant::list(schedule)) {
    std::optional<Extent> grid =
        findGridSize(*variant.specialize(kernel), variant.schedule);
    if (!grid)
      return std::nullopt;
    rows += *grid * variant.isChosen;
  }
  // Nothing is launched for an empty root. A maximum counts as one variable, so
  // the readers take it as one argument.
  return maximum(rows * getIndicator(getNumElements(kernel.getRoot()), 1), 0);
}
