//===- Steering.cpp - The launches that may decide a read -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Devices/Steering.h"

#include "llvm/ADT/STLExtras.h"

using namespace qdq;
using namespace llvm;

static std::vector<unsigned> getCallees(const Program::Step &step) {
  if (const auto *call = std::get_if<CallStep>(&step))
    return call->programs;
  if (const auto *loop = std::get_if<WhileStep>(&step))
    return loop->body.programs;
  std::vector<unsigned> callees;
  if (const auto *branch = std::get_if<IfStep>(&step))
    for (const CallStep *side : {&branch->whenTrue, &branch->whenFalse})
      append_range(callees, side->programs);
  return callees;
}

// A program calls only later ones, so one pass in each direction is enough.
BitVector runtime::findSteeringLaunches(const BundlePlan &plan) {
  BitVector programsThatRead(plan.programs.size());
  auto reads = [&](const Program::Step &step) {
    // A read with a guard is only there for its requirements.
    const auto *read = std::get_if<ReadStep>(&step);
    return (read && read->guard.empty()) ||
           any_of(getCallees(step), [&](unsigned callee) {
             return programsThatRead.test(callee);
           });
  };
  for (size_t index = plan.programs.size(); index-- > 0;)
    programsThatRead[index] = any_of(plan.programs[index].steps, reads);

  BitVector launches(plan.launches.size()), programs(plan.programs.size());
  for (auto [index, program] : enumerate(plan.programs)) {
    bool steers = programs[index];
    for (const Program::Step &step : reverse(program.steps)) {
      // The end of a loop's body comes before the reads of the next iteration.
      bool bodySteers =
          steers || (std::holds_alternative<WhileStep>(step) && reads(step));
      for (unsigned callee : getCallees(step))
        programs[callee] = programs[callee] || bodySteers;
      if (const auto *launch = std::get_if<LaunchStep>(&step); launch && steers)
        launches.set(launch->launch);
      steers = steers || reads(step);
    }
  }
  return launches;
}
