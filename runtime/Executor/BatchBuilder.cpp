//===- BatchBuilder.cpp - Turns steps into a device's commands ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Executor/BatchBuilder.h"

#include "Support/Error.h"
#include "runtime/Bundle/Limits.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;
using Padding = AddressSpace::Padding;

/// Each starts at a multiple of the widest integer.
static size_t getTableBytes(const TableArgument &table) {
  return alignTo(table.amounts.size() * getBitWidth(table.type) / 8,
                 sizeof(uint64_t));
}

BatchBuilder::BatchBuilder(const Model &model, ArrayRef<Program::Step> steps)
    : steps(steps), commands(steps.size(), CopyCall()),
      tablesMemory(model.getDevice()) {
  batch.plan = &model.getPlan();
  batch.commands.reserve(steps.size());
  for (auto [step, command] : zip_equal(steps, commands)) {
    const auto *launch = std::get_if<LaunchStep>(&step);
    if (!launch)
      continue;
    auto &call = command.emplace<KernelCall>();
    call.launch = &batch.plan->launches[launch->launch];
    call.kernel = model.getKernel(launch->launch);
    call.arguments.resize(call.launch->arguments.size());
    call.extents.resize(call.launch->arguments.size());
    for (const Argument &argument : call.launch->arguments)
      if (const auto *table = std::get_if<TableArgument>(&argument))
        tables.resize(tables.size() + getTableBytes(*table));
  }
  nextTables.reserve(tables.size());
}

static Expected<uint64_t> encode(AmountArgument argument, ValueTable &values) {
  Expected<int64_t> number = values.get(argument.amount);
  if (!number)
    return number.takeError();
  if (std::optional<uint64_t> bits = encodeInteger(argument.type, *number))
    return *bits;
  return makeError("the argument {0} does not fit in {1}", *number,
                   getName(argument.type));
}

Expected<Range> BatchBuilder::addTable(const TableArgument &table,
                                       ValueTable &values) {
  if (Error error = tablesMemory.reserve(tables.size(),
                                         [] { return "the kernels' tables"; }))
    return error;
  batch.tablesAddress = tablesMemory.getAddress();

  size_t start = nextTables.size(), width = getBitWidth(table.type) / 8;
  nextTables.resize(start + getTableBytes(table));
  for (auto [index, amount] : enumerate(table.amounts)) {
    Expected<uint64_t> bits = encode({table.type, amount}, values);
    if (!bits)
      return bits.takeError();
    std::memcpy(&nextTables[start + index * width], &*bits, width);
  }
  return Range{&batch.tablesAddress, start, table.amounts.size() * width};
}

Error BatchBuilder::sizeArguments(KernelCall &call, ValueTable &values,
                                  AddressSpace &space) {
  for (auto [argument, word, extent] :
       zip_equal(call.launch->arguments, call.arguments, call.extents)) {
    if (const auto *scalar = std::get_if<ScalarArgument>(&argument)) {
      word =
          scalar->bits & maskTrailingOnes<uint64_t>(getBitWidth(scalar->type));
      continue;
    }
    if (const auto *amount = std::get_if<AmountArgument>(&argument)) {
      if (Error error = encode(*amount, values).moveInto(word))
        return error;
      continue;
    }

    const auto *buffer = std::get_if<BufferArgument>(&argument);
    const auto *table = std::get_if<TableArgument>(&argument);
    Expected<Range> range =
        buffer ? space.locateBuffer(buffer->index, Padding::Allowed)
        : table
            ? addTable(*table, values)
            : space.locateStatusWord(std::get<CheckArgument>(argument).index);
    if (!range)
      return range.takeError();
    pointers.push_back({&word, *range});
    extent = range->size;
  }
  return Error::success();
}

Error BatchBuilder::sizeLaunch(KernelCall &call, ValueTable &values,
                               AddressSpace &space) {
  const Launch &launch = *call.launch;
  std::array<int64_t, 3> grid;
  for (auto [amount, count] : zip_equal(launch.grid, grid))
    if (Error error = values.get(amount).moveInto(count))
      return error;
  if (is_contained(grid, 0)) {
    call.grid = {};
    return Error::success();
  }
  for (auto [axis, count] : enumerate(grid)) {
    if (Error error = checkWorkgroups(launch, axis, count))
      return error;
    call.grid[axis] = count;
  }

  int64_t ldsBytes;
  if (Error error = values.get(launch.ldsBytes).moveInto(ldsBytes))
    return error;
  if (Error error = checkLdsBytes(ldsBytes))
    return error;
  call.ldsBytes = ldsBytes;
  call.usefulMultiplyAdds =
      std::max<int64_t>(values.find(launch.usefulMultiplyAdds).value_or(0), 0);
  return sizeArguments(call, values, space);
}

Error BatchBuilder::sizeCopy(CopyStep step, CopyCall &call,
                             AddressSpace &space) {
  Range from, to;
  if (Error error =
          space.locateBuffer(step.from, Padding::Refused).moveInto(from))
    return error;
  if (Error error = space.locateBuffer(step.to, Padding::Refused).moveInto(to))
    return error;
  if (from.size != to.size)
    return makeError("cannot copy the {0} bytes of buffers[{1}] to the {2} of "
                     "buffers[{3}]",
                     from.size, step.from, to.size, step.to);
  call.size = from.size;
  pointers.push_back({&call.from, from});
  pointers.push_back({&call.to, to});
  return Error::success();
}

Error BatchBuilder::updateSizes(ValueTable &values, AddressSpace &space) {
  if (sizesVersion == values.getVersion())
    return Error::success();
  sizesVersion = addressesVersion = std::nullopt;
  pointers.clear();
  moves.reset();
  nextTables.clear();
  for (auto [step, command] : zip_equal(steps, commands)) {
    if (auto *call = std::get_if<KernelCall>(&command)) {
      if (Error error = sizeLaunch(*call, values, space))
        return addContext("kernel '" + call->launch->kernel + "'",
                          std::move(error));
    } else if (Error error = sizeCopy(std::get<CopyStep>(step),
                                      std::get<CopyCall>(command), space)) {
      return error;
    }
  }
  if (Error error = space.reserveScratch())
    return error;
  sizesVersion = values.getVersion();
  return Error::success();
}

std::optional<unsigned>
BatchBuilder::findAdvancedCounter(const ValueTable &values) const {
  std::optional<unsigned> symbol =
      sizesVersion ? values.findOnlyChange(*sizesVersion) : std::nullopt;
  if (symbol && batch.plan->symbols[*symbol].source == Symbol::Source::Loop)
    return symbol;
  return std::nullopt;
}

BatchBuilder::Moves BatchBuilder::findMoves(unsigned counter,
                                            ValueTable &values) {
  auto follows = [&](Amount amount) {
    return values.dependsOn(amount, counter);
  };
  Moves found{counter};
  Pointer *next = pointers.data();
  for (Command &command : commands) {
    auto *call = std::get_if<KernelCall>(&command);
    if (!call || any_of(call->launch->grid, follows) ||
        follows(call->launch->ldsBytes) ||
        follows(call->launch->usefulMultiplyAdds))
      return {counter, /*areAll=*/false};
    if (call->grid[0] == 0)
      continue;
    for (auto [argument, word, extent] :
         zip_equal(call->launch->arguments, call->arguments, call->extents)) {
      if (const auto *table = std::get_if<TableArgument>(&argument))
        found.areAll &= none_of(table->amounts, follows);
      if (const auto *scalar = std::get_if<AmountArgument>(&argument);
          scalar && follows(scalar->amount))
        found.scalars.emplace_back(&word, *scalar);
      if (const auto *buffer = std::get_if<BufferArgument>(&argument);
          buffer && (follows(batch.plan->buffers[buffer->index].offset) ||
                     follows(batch.plan->buffers[buffer->index].size)))
        found.buffers.push_back({buffer->index, next, &extent});
      if (next != pointers.data() + pointers.size() && next->word == &word)
        ++next;
    }
  }
  return found;
}

Error BatchBuilder::advance(unsigned counter, ValueTable &values,
                            AddressSpace &space) {
  if (!moves || moves->counter != counter)
    moves = findMoves(counter, values);
  // The long way has the context for an error.
  auto update = [&] {
    for (auto [word, scalar] : moves->scalars)
      if (errorToBool(encode(scalar, values).moveInto(*word)))
        return false;
    for (auto [index, pointer, extent] : moves->buffers) {
      if (errorToBool(space.locateBuffer(index, Padding::Allowed)
                          .moveInto(pointer->range)))
        return false;
      *extent = pointer->range.size;
    }
    return true;
  };
  if (!moves->areAll || !update())
    return updateSizes(values, space);
  sizesVersion = addressesVersion = std::nullopt;
  if (Error error = space.reserveScratch())
    return error;
  sizesVersion = values.getVersion();
  return Error::success();
}

Error BatchBuilder::updateAddresses(const AddressSpace &space) {
  if (addressesVersion == space.getVersion())
    return Error::success();
  addressesVersion = std::nullopt;
  for (auto [word, range] : pointers)
    *word = range.getAddress();

  batch.commands.clear();
  bytesCopied = 0;
  for (auto [step, command] : zip_equal(steps, commands)) {
    if (const auto *call = std::get_if<KernelCall>(&command)) {
      if (call->grid[0] != 0)
        batch.commands.push_back(&command);
      continue;
    }
    // The addresses are equal where an output shares its input's memory.
    auto [from, to, size] = std::get<CopyCall>(command);
    if (size == 0 || from == to)
      continue;
    if (from < to + size && to < from + size)
      return makeError("cannot copy buffers[{0}] to buffers[{1}], which "
                       "overlaps it",
                       std::get<CopyStep>(step).from,
                       std::get<CopyStep>(step).to);
    batch.commands.push_back(&command);
    bytesCopied += size;
  }
  ++batch.version;
  addressesVersion = space.getVersion();
  return Error::success();
}

Error BatchBuilder::updateTables(Stream &stream, uint64_t run) {
  bool mayBeInUse = std::exchange(tablesRun, run) == run;
  if (batch.tables == ArrayRef(nextTables))
    return Error::success();
  // A loop's earlier iteration may not have uploaded its own yet.
  if (mayBeInUse)
    if (Error error = stream.wait())
      return error;
  copy(nextTables, tables.begin());
  batch.tables = ArrayRef(tables).take_front(nextTables.size());
  return Error::success();
}
