//===- ExplainSchedule.cpp - Says why a kernel has its schedule -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules/ExplainSchedule.h"

#include "Conversion/LinalgToGPU/Attention/SelectOnline.h"
#include "Conversion/LinalgToGPU/Irregular/Irregular.h"
#include "Conversion/LinalgToGPU/Matmul/CostModel.h"

#include "mlir/IR/Remarks.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace qdq;
using Axis = TileLayout::Axis;

/// The term in which `slower` loses the most to `faster`.
static StringRef findLoss(const TimeEstimate &faster,
                          const TimeEstimate &slower) {
  StringRef cause;
  double most = -INFINITY;
  for (auto [ours, theirs] :
       llvm::zip_equal(faster.getTerms(), slower.getTerms())) {
    // Weighted by their size, since the large terms hide the small ones.
    double loss = (theirs.time - ours.time) * theirs.time;
    if (loss > most)
      std::tie(cause, most) = std::pair(theirs.cause, loss);
  }
  return cause;
}

static std::string compareWithRival(const CostModel &model,
                                    const CostModel::Estimate &own,
                                    bool servesRange) {
  for (const CostModel::Estimate &rival : model.rank(2)) {
    auto [m, n, k] = rival.tiling.tile;
    if (m == own.tiling.tile[Axis::M] && n == own.tiling.tile[Axis::N])
      continue;
    if (rival.cost >= own.cost)
      return llvm::formatv("the next best tile, {0}x{1}, costs {2:F2} times as "
                           "much, mainly for {3}",
                           m, n, rival.cost / own.cost,
                           findLoss(own.time, rival.time));
    return llvm::formatv("a tile of {0}x{1} would cost {2:F2} times as much, "
                         "but {3}",
                         m, n, rival.cost / own.cost,
                         servesRange ? "this one serves other sizes too"
                                     : "the operands were laid out after the "
                                       "choice");
  }
  return "no other tile fits";
}

static void explainTiling(plan::KernelOp kernel, const Variant &variant,
                          const Scenario &scenario, const Chip &chip,
                          ScheduleReason &result) {
  auto schedule = cast<plan::TiledAttr>(variant.schedule);
  IndexSpace space;
  Group group = analyzeStage(space, kernel.getRoot());
  std::optional<Matmul> matmul =
      group.getMatmul()
          ? Matmul::match(group.getMatmul()->value.getDefiningOp())
          : std::nullopt;
  result.reason = "it was given";
  if (schedule.getGiven() || !matmul)
    return;
  // A plan may have been edited. The emitter refuses what does not fit.
  ScopedDiagnosticHandler quiet(kernel.getContext(), [](Diagnostic &) {});
  FailureOr<TileLayout> tiling =
      TileLayout::get(kernel, schedule, chip, *matmul);
  if (failed(tiling))
    return;

  CostModel model(chip, *matmul);
  MatmulSizes sizes(*matmul, scenario);
  model.setSizes(sizes);
  CostModel::Estimate own = model.estimate(*tiling);
  result.reason = llvm::formatv(
      "at a batch of {0} and M, N, K = {1}, {2}, {3}, it has {4} workgroups "
      "for {5} compute units",
      sizes.batch, sizes.m, sizes.n, sizes.k,
      model.getWorkgroups(tiling->tile[Axis::M], tiling->tile[Axis::N]),
      chip.computeUnits);
  if (std::isinf(own.cost)) {
    result.reason += ", and may need more registers than a lane has";
    return;
  }
  auto terms = own.time.getTerms();
  result.time = own.time;
  result.reason += llvm::formatv(
      " and is bound by {0}; {1}",
      llvm::max_element(
          terms, [](auto &lhs, auto &rhs) { return lhs.time < rhs.time; })
          ->cause,
      compareWithRival(model, own, !matmul->isStatic()));
  result.reason += describeBorrowedRates(chip);
}

/// The other schedules follow from what a kernel computes.
static StringRef explainKind(Attribute schedule) {
  return TypeSwitch<Attribute, StringRef>(schedule)
      .Case([](plan::PointwiseAttr) {
        return "each thread can compute its own results";
      })
      .Case([](plan::RowsAttr) { return "threads can share each reduced row"; })
      .Case([](plan::StreamedAttr) {
        return "with few rows or int8 activations, each workgroup can prepare "
               "its own left operand while the weights arrive";
      })
      .Case([](plan::ChainedAttr) {
        return "what passes between its matmuls can stay in LDS";
      })
      .Default(StringRef("its op has a schedule of its own"));
}

SmallVector<ScheduleReason, 1> qdq::explainSchedule(plan::KernelOp kernel,
                                                    const Chip &chip) {
  SmallVector<ScheduleReason, 1> reasons;
  if (!kernel.getScheduleAttr())
    return reasons;
  int64_t size = 0;
  for (const Variant &variant : Variant::list(kernel.getScheduleAttr())) {
    ScheduleReason &own = reasons.emplace_back();
    own.function = variant.getName(kernel);
    own.schedule = StringRef(llvm::formatv("{0}", variant.schedule).str())
                       .split('.')
                       .second;
    own.reason = explainKind(variant.schedule);
    if (Operation *op = irregular::findUnderReshapes(kernel.getRoot()))
      own.reason = irregular::explainSchedule(op);
    if (std::optional<Attention> attention = Attention::find(kernel);
        attention && isa<plan::OnlineAttr>(variant.schedule))
      own.reason = explainOnline(chip, *attention, variant);
    // A variant is judged at its limit, and the last one well past the others.
    size = variant.limit == kNoLimit ? 4 * size : variant.limit;
    if (isa<plan::TiledAttr>(variant.schedule))
      explainTiling(kernel, variant,
                    size == 0 ? Scenario() : Scenario(variant.size, size), chip,
                    own);
  }
  return reasons;
}

void qdq::remarkOnSchedule(plan::KernelOp kernel, const Chip &chip) {
  if (!kernel.getContext()->getRemarkEngine())
    return;
  for (const ScheduleReason &own : explainSchedule(kernel, chip)) {
    auto remark = remark::passed(
        kernel.getLoc(), remark::RemarkOpts::name("schedule").category("qdq"));
    remark << remark::metric("Kernel", own.function)
           << remark::metric("Schedule", own.schedule)
           << remark::reason("{0}", own.reason);
    if (!own.time)
      continue;
    auto addTime = [&](StringRef name, double time) {
      remark << remark::metric(("Estimate" + name).str(),
                               llvm::formatv("{0:F3}", time).str());
    };
    addTime("", own.time->launch + own.time->getBusyTime());
    for (const TimeEstimate::Term &term : own.time->getTerms())
      addTime(term.name, term.time);
  }
}
