//===- AvoidSpills.cpp - Compiles GPU kernels, again if they spill --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/AvoidSpills.h"

#include "Conversion/LinalgToGPU/Attention/SelectOnline.h"
#include "Conversion/LinalgToGPU/Matmul/LighterSchedules.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Frontend/Offloading/Utility.h"

using namespace mlir;
using namespace qdq;

/// For each kernel of a compiled module, what its spills cost a lane; 0 is
/// none.
static llvm::StringMap<int64_t> weighSpills(ModuleOp compiled) {
  namespace amdgpu = llvm::offloading::amdgpu;
  gpu::BinaryOp binary = *compiled.getOps<gpu::BinaryOp>().begin();
  StringRef hsaco = cast<gpu::ObjectAttr>(binary.getObjects()[0]).getObject();
  llvm::StringMap<amdgpu::AMDGPUKernelMetaData> kernels;
  uint16_t version;
  cantFail(amdgpu::getAMDGPUMetaDataFromImage({hsaco, ""}, kernels, version));

  // Scratch counts by the byte. A scalar register only moves to a lane of a
  // vector register, which is cheaper.
  llvm::StringMap<int64_t> costs;
  for (const auto &[name, kernel] : kernels)
    costs[name] = kernel.SGPRSpillCount + kernel.PrivateSegmentSize;
  return costs;
}

namespace {
/// The search for a schedule under which one variant of a kernel does not
/// spill.
struct Search {
  plan::KernelOp kernel;
  Variant variant;
  /// Under the schedule that the variant has now.
  int64_t cost;
  SmallVector<Attribute> candidates;
};
} // namespace

void qdq::setSchedule(plan::KernelOp kernel, const Variant &variant,
                      Attribute schedule) {
  if (auto all = dyn_cast<plan::VariantsAttr>(kernel.getScheduleAttr())) {
    SmallVector<Attribute> schedules(all.getSchedules());
    schedules[variant.number] = schedule;
    schedule = plan::VariantsAttr::get(all.getContext(), all.getSize(),
                                       all.getLimits(), schedules);
  }
  kernel.setScheduleAttr(schedule);
}

static SmallVector<Attribute> listCandidates(plan::KernelOp kernel,
                                             const Variant &variant,
                                             const Chip &chip) {
  if (std::optional<Attention> attention = Attention::find(kernel))
    return listLighterSchedules(chip, *attention, variant);
  return listLighterSchedules(kernel, variant.schedule, chip);
}

/// Compiles each variant alone with its next candidate, and adopts that if it
/// spills less.
static LogicalResult tryNextCandidates(MutableArrayRef<Search> searches,
                                       PassManager &passes) {
  OwningOpRef<ModuleOp> trial =
      ModuleOp::create(searches.front().kernel.getLoc());
  for (Search &search : searches) {
    search.variant.schedule = search.candidates.front();
    trial->push_back(search.variant.specialize(search.kernel).release());
  }
  if (failed(passes.run(*trial)))
    return failure();

  llvm::StringMap<int64_t> costs = weighSpills(*trial);
  for (Search &search : searches) {
    int64_t cost = costs.lookup(search.variant.getName(search.kernel));
    if (cost < search.cost) {
      search.cost = cost;
      setSchedule(search.kernel, search.variant, search.candidates.front());
    }
    search.candidates.erase(search.candidates.begin());
  }
  return success();
}

OwningOpRef<ModuleOp> qdq::compileAvoidingSpills(ModuleOp plan,
                                                 PassManager &passes,
                                                 StringRef target) {
  auto compileCopy = [&]() -> OwningOpRef<ModuleOp> {
    OwningOpRef<ModuleOp> copy = plan.clone();
    if (failed(passes.run(*copy)))
      return nullptr;
    return copy;
  };
  OwningOpRef<ModuleOp> compiled = compileCopy();
  if (!compiled)
    return nullptr;

  const Chip &chip = cantFail(lookUpChip(target));
  llvm::StringMap<int64_t> costs = weighSpills(*compiled);
  SmallVector<Search> searches;
  for (auto kernel : plan.getOps<plan::KernelOp>())
    if (Attribute schedule = kernel.getScheduleAttr())
      for (const Variant &variant : Variant::list(schedule))
        if (int64_t cost = costs.lookup(variant.getName(kernel)))
          searches.push_back(
              {kernel, variant, cost, listCandidates(kernel, variant, chip)});
  auto dropFinished = [&] {
    llvm::erase_if(searches, [](const Search &search) {
      return search.cost == 0 || search.candidates.empty();
    });
  };
  dropFinished();
  if (searches.empty())
    return compiled;
  for (; !searches.empty(); dropFinished())
    if (failed(tryNextCandidates(searches, passes)))
      return nullptr;
  return compileCopy();
}
