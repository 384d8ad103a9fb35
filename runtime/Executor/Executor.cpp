//===- Executor.cpp - Walks a plan, on any device -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Executor/Executor.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;

static bool isForDevice(const Program::Step &step) {
  return std::holds_alternative<LaunchStep>(step) ||
         std::holds_alternative<CopyStep>(step);
}

Executor::Executor(const Model &model, std::unique_ptr<Stream> stream)
    : model(model), plan(model.getPlan()), stream(std::move(stream)),
      values(plan), ports(model, *this->stream, values),
      space(model, *this->stream, values, ports), stages(plan.programs.size()),
      shapesOutput(plan.symbols.size()) {
  for (auto [program, own] : zip_equal(plan.programs, stages)) {
    for (ArrayRef<Program::Step> rest = program.steps; !rest.empty();) {
      ArrayRef<Program::Step> batched = rest.take_while(isForDevice);
      if (batched.empty())
        own.emplace_back(&rest.front());
      else
        own.emplace_back(std::make_unique<BatchBuilder>(model, batched));
      rest = rest.drop_front(std::max<size_t>(batched.size(), 1));
    }
  }
}

Expected<std::unique_ptr<Executor>> Executor::create(const Model &model) {
  Expected<std::unique_ptr<Stream>> stream = model.getDevice()->createStream();
  if (!stream)
    return stream.takeError();
  std::unique_ptr<Executor> executor(new Executor(model, std::move(*stream)));
  if (Error error = executor->space.initialize())
    return error;

  const BundlePlan &plan = model.getPlan();
  if (plan.symbols.empty() && plan.values.empty())
    for (ArrayRef<Stage> program : executor->stages)
      for (const Stage &stage : program)
        if (const auto *batch =
                std::get_if<std::unique_ptr<BatchBuilder>>(&stage))
          if (Error error =
                  (*batch)->updateSizes(executor->values, executor->space))
            return error;
  return executor;
}

//===----------------------------------------------------------------------===//
// The device's steps
//===----------------------------------------------------------------------===//

Error Executor::timeLaunches(const Batch &batch) {
  if (Error error = stream->uploadTables(batch))
    return error;
  for (const Command *command : batch.commands) {
    const auto *call = std::get_if<KernelCall>(command);
    if (!call) {
      if (Error error = stream->copy(std::get<CopyCall>(*command)))
        return error;
      continue;
    }
    if (Error error = stream->startTimer())
      return error;
    if (Error error = stream->launch(*call))
      return error;
    Expected<double> milliseconds = stream->stopTimer();
    if (!milliseconds)
      return milliseconds.takeError();
    timing->launches.emplace_back(call->launch, *milliseconds);
  }
  return Error::success();
}

/// A tensor that is too large most likely has the size that was read last. Its
/// symbol is named after a node.
Error Executor::blameLastRead(Error error) {
  if (!error || !lastRead)
    return error;
  return addContext(formatv("after reading the size '{0}' = {1}",
                            plan.symbols[*lastRead].name,
                            *values.find(Amount::symbol(*lastRead))),
                    std::move(error));
}

Error Executor::runBatch(BatchBuilder &builder) {
  // Each buffer must be checked again if an output may have shrunk.
  std::optional<unsigned> counter = builder.findAdvancedCounter(values);
  if (Error error = blameLastRead(counter && !isInOutputShape(*counter)
                                      ? builder.advance(*counter, values, space)
                                      : builder.updateSizes(values, space)))
    return error;
  if (Error error = builder.updateAddresses(space))
    return error;
  if (Error error = builder.updateTables(*stream, numRuns))
    return error;
  traffic.bytesToDevice += builder.getBatch().tables.size();
  traffic.bytesCopied += builder.getBytesCopied();
  return timing && timing->isPerLaunch ? timeLaunches(builder.getBatch())
                                       : stream->submit(builder.getBatch());
}

//===----------------------------------------------------------------------===//
// The host's steps
//===----------------------------------------------------------------------===//

bool Executor::isInOutputShape(unsigned symbol) {
  if (!shapesOutput[symbol])
    shapesOutput[symbol] = any_of(plan.outputs, [&](const Port &port) {
      return any_of(port.dynamicSizes, [&](Amount size) {
        return values.dependsOn(size, symbol);
      });
    });
  return *shapesOutput[symbol];
}

Error Executor::setSymbol(unsigned symbol, int64_t number,
                          ArrayRef<Requirement> requirements) {
  values.set(symbol, number);
  // These come first, since their messages name a node.
  if (Error error = values.check(requirements))
    return error;
  if (Error error = values.checkBounds(symbol, number))
    return error;
  // A condition is a symbol too, but is never too large.
  if (plan.symbols[symbol].source == Symbol::Source::Buffer && number > 1)
    lastRead = symbol;
  if (!isInOutputShape(symbol))
    return Error::success();
  return blameLastRead(ports.resizeOutputs());
}

Error Executor::runStep(const ReadStep &step) {
  Expected<bool> isRead = values.holds(step.guard);
  if (!isRead)
    return isRead.takeError();
  if (!*isRead) {
    Expected<int64_t> number = values.get(step.otherwise);
    return number ? setSymbol(step.symbol, *number, step.requirements)
                  : number.takeError();
  }
  // What a kernel computed from a bad value must not steer the run.
  if (Error error = space.checkStatus())
    return error;
  Expected<Range> range =
      space.locateBuffer(step.buffer, AddressSpace::Padding::Refused);
  if (!range)
    return range.takeError();
  unsigned width = getBitWidth(step.type);
  if (range->size < width / 8)
    return makeError("cannot read {0} from the {1} bytes of buffers[{2}]",
                     getName(step.type), range->size, step.buffer);
  if (Error error = space.reserveScratch())
    return error;

  ++traffic.reads;
  traffic.bytesToHost += width / 8;
  readBytes = {};
  if (Error error =
          stream->download({readBytes.data(), width / 8}, range->getAddress()))
    return error;
  if (Error error = stream->wait())
    return error;
  uint64_t bits = support::endian::read64le(readBytes.data());
  if (isSignedInteger(step.type))
    return setSymbol(step.symbol, SignExtend64(bits, width), step.requirements);
  if (bits > INT64_MAX)
    return makeError("expected '{0}' to be at most {1}, but got {2}",
                     plan.symbols[step.symbol].name,
                     plan.symbols[step.symbol].max, bits);
  return setSymbol(step.symbol,
                   step.type == ElementType::Bool ? bits != 0 : bits,
                   step.requirements);
}

Error Executor::runStep(const CallStep &step) {
  if (step.programs.empty())
    return Error::success();
  for (unsigned program : step.programs) {
    Expected<bool> isChosen = values.holds(plan.programs[program].guard);
    if (!isChosen)
      return isChosen.takeError();
    if (*isChosen)
      return runProgram(program);
  }
  auto getName = [&](unsigned program) { return plan.programs[program].name; };
  return makeError(
      "none of the programs [{0}] has a guard that holds where {1}",
      join(map_range(step.programs, getName), ", "), values.describeSymbols());
}

Error Executor::runStep(const IfStep &step) {
  Expected<bool> isTrue = values.holds(step.condition);
  if (!isTrue)
    return isTrue.takeError();
  return runStep(*isTrue ? step.whenTrue : step.whenFalse);
}

Error Executor::runStep(const WhileStep &step) {
  const Symbol &counter = plan.symbols[step.counter];
  for (int64_t count = 0;; ++count) {
    if (Error error = setSymbol(step.counter, count))
      return error;
    Expected<bool> goesOn = values.holds(step.condition);
    if (!goesOn || !*goesOn)
      return goesOn.takeError();
    if (count == counter.max)
      return makeError(
          "the loop over '{0}' has not ended after {1} iterations, "
          "which is its limit",
          counter.name, count);
    if (Error error = runStep(step.body))
      return error;
  }
}

//===----------------------------------------------------------------------===//
// A run
//===----------------------------------------------------------------------===//

Error Executor::runProgram(unsigned index) {
  auto runStage = [&](const Stage &stage) -> Error {
    if (const auto *batch = std::get_if<std::unique_ptr<BatchBuilder>>(&stage))
      return runBatch(**batch);
    const Program::Step *step = std::get<const Program::Step *>(stage);
    if (const auto *read = std::get_if<ReadStep>(step))
      return runStep(*read);
    if (const auto *call = std::get_if<CallStep>(step))
      return runStep(*call);
    if (const auto *branch = std::get_if<IfStep>(step))
      return runStep(*branch);
    return runStep(std::get<WhileStep>(*step));
  };
  for (const Stage &stage : stages[index])
    if (Error error = runStage(stage))
      return error;
  return Error::success();
}

Error Executor::runSteps() {
  if (!timing || timing->isPerLaunch)
    return runStep(plan.entry);
  if (Error error = stream->startTimer())
    return error;
  if (Error error = runStep(plan.entry))
    return error;
  return stream->stopTimer().moveInto(timing->milliseconds);
}

Error Executor::runToEnd(ArrayRef<InputBinding> inputs,
                         ArrayRef<OutputBinding> outputs) {
  if (Error error = model.checkWeights())
    return error;
  // Queued work may use the caller's memory, so none may outlast a failure.
  scope_exit drain([&] { consumeError(stream->wait()); });
  if (Error error = ports.begin(inputs, outputs))
    return error;
  for (auto [index, symbol] : enumerate(plan.symbols))
    if (symbol.source == Symbol::Source::Run)
      values.set(index, model.takeRunNumber());
  if (Error error = space.beginRun())
    return error;
  if (Error error = runSteps())
    return error;
  if (Error error = space.checkStatus())
    return error;
  if (Error error = ports.finish())
    return error;
  space.endRun();
  drain.release();
  return Error::success();
}

Error Executor::run(ArrayRef<InputBinding> inputs,
                    ArrayRef<OutputBinding> outputs, Timing *runTiming) {
  timing = runTiming;
  traffic = {};
  lastRead.reset();
  ++numRuns;
  bool wasSpoiled = ports.isSpoiled();
  Error error = runToEnd(inputs, outputs);
  if (!error || wasSpoiled || !ports.isSpoiled())
    return error;
  return makeError("{0}; the state must now be reset, or given again",
                   toString(std::move(error)));
}

RunTraffic Executor::getTraffic() const {
  RunTraffic sum = traffic;
  ports.addTraffic(sum);
  // The status words come back before each read, and at the end.
  sum.bytesToHost += (sum.reads + 1) * plan.checks.size() * sizeof(uint32_t);
  return sum;
}
