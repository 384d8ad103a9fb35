//===- Variants.cpp - Schedules that a size chooses among -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/Variants.h"

#include "Emit/Kernel.h"

using namespace mlir;
using namespace qdq;

Scenario::Scenario(const Extent &size, int64_t value) : size(size) {
  this->value = std::min(std::max(value, evaluate(size)), size.getMax());
  // Some sizes never get there, such as a difference of two symbols.
  constexpr int64_t kMaxSymbolValue = 1 << 20;
  while (evaluate(size) < this->value && symbolValue < kMaxSymbolValue)
    symbolValue += std::max<int64_t>(symbolValue / 8, 1);
  if (evaluate(size) < this->value)
    symbolValue = 1;
}

int64_t Scenario::evaluate(const Extent &extent) const {
  auto replace = [&](const Extent::Factor &symbol) -> Extent {
    bool grows = false;
    size.forEachSymbol(
        [&](const Extent::Factor &own) { grows |= own.name == symbol.name; });
    return grows ? std::clamp(symbolValue, symbol.min, symbol.max)
                 : Extent::getSymbol(symbol.name, symbol.min, symbol.max);
  };
  return extent.substitute(replace).estimate();
}

int64_t Scenario::operator[](const Extent &extent) const {
  std::optional<Extent> multiple =
      size.isNumber() ? std::nullopt : divideExactly(extent, size);
  return std::max<int64_t>(
      multiple ? evaluate(*multiple) * value : evaluate(extent), 1);
}

Attribute qdq::joinVariants(const Extent &size,
                            ArrayRef<SizedSchedule> schedules) {
  SmallVector<int64_t> limits;
  SmallVector<Attribute> kept;
  for (auto [limit, schedule] : schedules) {
    if (limit < size.getMin())
      continue;
    if (kept.empty() || kept.back() != schedule) {
      kept.push_back(schedule);
      limits.emplace_back();
    }
    limits.back() = limit;
    if (limit >= size.getMax())
      break;
  }
  if (kept.size() == 1)
    return kept.front();
  return plan::VariantsAttr::get(kept.front().getContext(), size,
                                 ArrayRef(limits).drop_back(), kept);
}

SmallVector<Variant, 1> Variant::list(Attribute schedule) {
  auto all = dyn_cast<plan::VariantsAttr>(schedule);
  if (!all)
    return {Variant{schedule}};
  SmallVector<Variant, 1> variants;
  Extent isPastPrevious = 1;
  for (auto [number, own] : llvm::enumerate(all.getSchedules())) {
    bool isLast = number == all.getLimits().size();
    int64_t limit = isLast ? kNoLimit : all.getLimits()[number];
    Extent isPast =
        isLast ? 0 : getIndicator(maximum(all.getSize(), 0), limit + 1);
    variants.push_back(
        {own, unsigned(number), all.getSize(), limit, isPastPrevious - isPast});
    isPastPrevious = isPast;
  }
  return variants;
}

std::string Variant::getName(plan::KernelOp kernel) const {
  return limit == kNoLimit ? kernel.getName().str()
                           : (kernel.getName() + "_to" + Twine(limit)).str();
}

OwningOpRef<plan::KernelOp> qdq::copyWithPlainMatmul(plan::KernelOp kernel) {
  plan::KernelOp copy = kernel.clone();
  for (Operation &op : copy.front())
    op.removeDiscardableAttr(plan::kScheduleAttrName);
  return copy;
}

OwningOpRef<plan::KernelOp> Variant::specialize(plan::KernelOp kernel) const {
  OwningOpRef<plan::KernelOp> copy =
      isa<plan::PointwiseAttr, plan::RowsAttr>(schedule)
          ? copyWithPlainMatmul(kernel)
          : kernel.clone();
  copy->setName(getName(kernel));
  copy->setScheduleAttr(schedule);
  for (Operation &op : copy->front())
    if (auto own =
            op.getAttrOfType<plan::VariantsAttr>(plan::kScheduleAttrName);
        own && number < own.getSchedules().size())
      op.setAttr(plan::kScheduleAttrName, own.getSchedules()[number]);
  return copy;
}
