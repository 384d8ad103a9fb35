//===- ExportPlan.cpp - Turns a plan into a bundle's launches -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Export/ExportPlan.h"

#include "Compiler/Export/BufferTable.h"
#include "Compiler/NodeRanks.h"
#include "QDQ/Dialect/Plan/Programs.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "Support/Text.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

static CheckArgument addCheck(plan::StatusOp status, Bundle &bundle) {
  unsigned index = status.getIndex();
  if (index >= bundle.checks.size())
    bundle.checks.resize(index + 1);
  // What the importer requires of sizes has its node in the message.
  std::string place = isa<UnknownLoc>(status.getLoc())
                          ? ""
                          : describeLocation(status.getLoc()) + ": ";
  // Names are the user's, and the plan is JSON.
  bundle.checks[index] = toUTF8(place + status.getMessage().str());
  return {index};
}

/// A symbol, and its next value.
using Assignment = std::pair<Extent, Extent>;

namespace {
/// Fills in a bundle's plan from a function of launches, and those that it
/// calls.
class Exporter {
public:
  Exporter(func::FuncOp function, Bundle &bundle)
      : function(function), bundle(bundle), values(bundle),
        buffers(bundle, values), symbols(function->getParentOp()) {}
  LogicalResult run();

private:
  void addAlias(plan::ReuseOp reuse);
  void exportShape(Type type, unsigned outerAxis, Port &port);
  void exportShapes();
  Argument getArgument(Value value);
  LaunchStep addLaunch(plan::LaunchOp op);
  ReadStep addRead(plan::ReadOp op);
  void addRequirement(plan::RequireOp op, Program &program,
                      std::vector<Requirement> &atStart);
  ReadStep createAssignment(const Extent &symbol, const Extent &value);
  void addAssignments(ArrayRef<Assignment> assignments, Program &program);
  void addCopy(const Place &from, const Place &to, Type type, Program &program);
  Frame getFrame(plan::ProgramCall call, const Frame &caller);
  void addBranch(plan::IfOp op, const Frame &caller, Program &program);
  void addLoop(plan::LoopOp op, const Frame &caller, Program &program);
  CallStep addProgram(func::FuncOp callee, const Frame &frame);

  func::FuncOp function;
  Bundle &bundle;
  ValueTable values;
  BufferTable buffers;
  SymbolTable symbols;
  /// For each launch that copies a cache, 1 in the runs that skip it.
  DenseMap<Operation *, Extent> skips;
};
} // namespace

void Exporter::addAlias(plan::ReuseOp reuse) {
  Alias &alias = bundle.aliases.emplace_back();
  alias.input = cast<BlockArgument>(reuse.getArgument()).getArgNumber();
  alias.output = buffers.locate(reuse).index;
  for (StatePair &state : bundle.states)
    if (state.output == alias.output)
      state.outerAxis = reuse.getOuterAxis();
  alias.isRequired = !reuse.getCopy();
  if (alias.isRequired)
    return;

  Extent isShared =
      Extent::getSymbol("%in place " + std::to_string(alias.output), 0, 1);
  alias.symbol = values.define(isShared, Symbol::Source::Alias);
  // The copy has a launch for each of its variants.
  for (auto launch = reuse.getCopy().getDefiningOp<plan::LaunchOp>(); launch;
       launch = launch.getDestinations()[0].getDefiningOp<plan::LaunchOp>())
    skips[launch] = isShared;
}

/// A port has the model's shape, whichever axis is outermost in memory.
void Exporter::exportShape(Type type, unsigned outerAxis, Port &port) {
  Extents shape = plan::getExtents(type);
  if (outerAxis != 0)
    std::rotate(shape.begin(), shape.begin() + 1,
                shape.begin() + outerAxis + 1);
  port.spec.shape.clear();
  for (const Extent &size : shape) {
    port.spec.shape.push_back(size.isNumber() ? size.getNumber()
                                              : Port::kDynamic);
    if (!size.isNumber())
      port.dynamicSizes.push_back(values.get(size));
  }
}

void Exporter::exportShapes() {
  SmallVector<unsigned> inputAxes(bundle.inputs.size()),
      outputAxes(bundle.outputs.size());
  for (const StatePair &state : bundle.states)
    inputAxes[state.input] = outputAxes[state.output] = state.outerAxis;
  for (auto [type, axis, port] :
       llvm::zip_equal(function.getArgumentTypes(), inputAxes, bundle.inputs))
    exportShape(type, axis, port);
  for (auto [type, axis, port] :
       llvm::zip_equal(function.getResultTypes(), outputAxes, bundle.outputs))
    exportShape(type, axis, port);
}

Argument Exporter::getArgument(Value value) {
  value = findMemory(value);
  if (auto status = value.getDefiningOp<plan::StatusOp>())
    return addCheck(status, bundle);
  return BufferArgument{buffers.getBuffer(value)};
}

LaunchStep Exporter::addLaunch(plan::LaunchOp op) {
  Launch &launch = bundle.launches.emplace_back();
  launch.kernel = op.getKernel();
  launch.nodes = getNodeNames(op.getLoc());
  launch.grid[0] = values.get(op.getGrid() * (1 - skips.lookup(op)));
  launch.grid[1] = values.get(op.getGridY().value_or(1));
  launch.block[0] = op.getBlock();
  launch.ldsBytes = values.get(op.getWorkspace());
  launch.usefulMultiplyAdds = values.get(op.getMultiplyAdds());
  for (Value operand :
       llvm::concat<Value>(op.getInputs(), op.getDestinations()))
    launch.arguments.push_back(getArgument(operand));
  ElementType type =
      op.getSizeBits() == 32 ? ElementType::I32 : ElementType::I64;
  if (ArrayAttr sizes = op.getSizesAttr())
    for (Attribute size : sizes)
      launch.arguments.push_back(
          AmountArgument{type, values.get(plan::getExtent(size))});
  if (ArrayAttr sizes = op.getTableAttr()) {
    TableArgument table{type, {}};
    for (Attribute size : sizes)
      table.amounts.push_back(values.get(plan::getExtent(size)));
    launch.arguments.emplace_back(std::move(table));
  }
  launch.isGridOpen = op.getOpenGrid();
  return {unsigned(bundle.launches.size() - 1)};
}

ReadStep Exporter::addRead(plan::ReadOp op) {
  ReadStep step{values.define(op.getSymbol(), Symbol::Source::Buffer),
                buffers.getBuffer(op.getSource())};
  if (op.getSource().getType().getElementType().isInteger(32))
    step.type = ElementType::I32;
  return step;
}

/// It is checked as soon as all its symbols are known.
void Exporter::addRequirement(plan::RequireOp op, Program &program,
                              std::vector<Requirement> &atStart) {
  llvm::SmallDenseSet<unsigned> needed;
  op.getSlack().forEachSymbol([&](const Extent::Factor &symbol) {
    needed.insert(
        values.get(Extent::getSymbol(symbol.name, symbol.min, symbol.max))
            .getIndex());
  });
  std::vector<Requirement> *requirements = &atStart;
  for (Program::Step &step : program.steps)
    if (auto *read = std::get_if<ReadStep>(&step);
        read && needed.contains(read->symbol))
      requirements = &read->requirements;
  requirements->push_back(
      {{0, Condition::Test::LessOrEqual, values.get(op.getSlack())},
       toUTF8(op.getMessage())});
}

/// A read that never waits for the device. Only a read has requirements, so
/// this also gives them a place.
ReadStep Exporter::createAssignment(const Extent &symbol, const Extent &value) {
  ReadStep step{values.define(symbol, Symbol::Source::Buffer),
                buffers.addBuffer(Place(), /*bytes=*/8)};
  step.guard = {{0, Condition::Test::NotEqual, 0}};
  step.otherwise = values.get(value);
  return step;
}

void Exporter::addAssignments(ArrayRef<Assignment> assignments,
                              Program &program) {
  for (const auto &[symbol, value] : assignments)
    program.steps.emplace_back(createAssignment(symbol, value));
}

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

void Exporter::addCopy(const Place &from, const Place &to, Type type,
                       Program &program) {
  if (Extent bytes = plan::getStorageBytes(type); bytes != 0)
    program.steps.emplace_back(
        CopyStep{buffers.addBuffer(from, bytes), buffers.addBuffer(to, bytes)});
}

Frame Exporter::getFrame(plan::ProgramCall call, const Frame &caller) {
  auto locate = [&](Value tensor) { return buffers.locate(tensor); };
  return {llvm::map_to_vector(call.getInputs(), locate),
          llvm::map_to_vector(call->getResults(), locate),
          caller.scratch + call.getFrame()};
}

/// Each symbol that `call` measures, with that size of one of `types`.
static SmallVector<Assignment> getMeasured(plan::ProgramCall call,
                                           TypeRange types) {
  SmallVector<Assignment> measured;
  for (auto [result, type] : llvm::zip(call->getResults(), types))
    for (auto [symbol, size] :
         llvm::zip(plan::getMeasures(result), plan::getExtents(type)))
      if (symbol != 0)
        measured.emplace_back(symbol, size);
  return measured;
}

/// Holds what a function gave for a measured size. The symbol itself is set
/// only by the caller, which then checks what it requires of it.
static Extent getGivenSymbol(const Extent &symbol) {
  return Extent::getSymbol("%given " + symbol.getSoleFactor()->name);
}

void Exporter::addBranch(plan::IfOp op, const Frame &caller, Program &program) {
  Frame frame = getFrame(op, caller);
  SmallVector<Assignment> measured;
  auto addSide = [&](StringRef name) {
    auto side = symbols.lookup<func::FuncOp>(name);
    CallStep call = addProgram(side, frame);
    measured = getMeasured(op, side.getResultTypes());
    for (auto &[symbol, size] : measured)
      bundle.programs[call.programs.front()].steps.emplace_back(
          createAssignment(getGivenSymbol(symbol),
                           std::exchange(size, getGivenSymbol(symbol))));
    return call;
  };
  program.steps.emplace_back(
      IfStep{{{values.get(op.getCondition()), Condition::Test::NotEqual, 0}},
             addSide(op.getWhenTrue()),
             addSide(op.getWhenFalse())});
  addAssignments(measured, program);
}

/// The most bytes that a tensor takes on its way from one shape to another.
static Extent getGreatestBytes(Type first, Type last) {
  Extents shape = plan::getExtents(first);
  for (auto [size, other] : llvm::zip_equal(shape, plan::getExtents(last)))
    size = maximum(size, other);
  return plan::getStorageBytes(
      plan::getTensorType(shape, getElementTypeOrSelf(first)));
}

/// A carried tensor has two places, which the iterations read and write in
/// turn, so none copies it. One that is updated in place needs only its
/// destination. One that is measured is written to a second arena, and copied
/// back.
void Exporter::addLoop(plan::LoopOp op, const Frame &caller, Program &program) {
  auto body = symbols.lookup<func::FuncOp>(op.getBody());
  Extent step = op.getCounter();
  WhileStep loop{{}, values.define(step, Symbol::Source::Loop), {}};
  Frame frame = getFrame(op, caller);
  SmallVector<std::pair<OpResult, Place>> lastPlaces;
  SmallVector<unsigned> copiedBack;
  for (OpResult result : op.getResults()) {
    unsigned number = result.getResultNumber();
    Place &read = frame.arguments[number], &written = frame.results[number];
    Type first = op.getInputs()[number].getType();
    if (findMemory(body.front().getTerminator()->getOperand(number))
            .getDefiningOp<plan::ReuseOp>()) {
      addCopy(read, written, first, program);
      read = written;
      continue;
    }
    if (!plan::getMeasures(result).empty()) {
      addCopy(read, written, first, program);
      read = std::exchange(written, buffers.addArena());
      copiedBack.push_back(number);
      continue;
    }
    Extent half =
        roundUp(getGreatestBytes(first, result.getType()), kBufferAlignment);
    auto getPlace = [&](const Extent &iteration) {
      return Place{BufferRange::Kind::Scratch, 0,
                   frame.scratch + iteration % 2 * half};
    };
    addCopy(read, getPlace(0), first, program);
    read = getPlace(step);
    written = getPlace(step + 1);
    frame.scratch += 2 * half;
    if (!result.use_empty())
      lastPlaces.emplace_back(result, read);
  }

  for (const auto &[symbol, size] : getMeasured(op, op.getInputs().getTypes()))
    program.steps.emplace_back(
        createAssignment(plan::getCarriedSymbol(symbol), size));
  loop.body = addProgram(body, frame);
  Program &repeated = bundle.programs[loop.body.programs.front()];
  for (unsigned number : copiedBack)
    addCopy(frame.results[number], frame.arguments[number],
            body.getResultTypes()[number], repeated);
  // Each next size may depend on all the present ones.
  SmallVector<Assignment> given, carried, last;
  for (const auto &[symbol, size] : getMeasured(op, body.getResultTypes())) {
    given.emplace_back(getGivenSymbol(symbol), size);
    carried.emplace_back(plan::getCarriedSymbol(symbol), given.back().first);
    last.emplace_back(symbol, carried.back().first);
  }
  if (std::optional<Extent> count = op.getCount()) {
    loop.condition = {
        {values.get(step), Condition::Test::Less, values.get(*count)}};
  } else {
    Extent goesOn =
        Extent::getSymbol("%goes on " + step.getSoleFactor()->name, 0, 1);
    unsigned symbol = values.define(goesOn, Symbol::Source::Buffer);
    Value first = op.getInputs()[op.getNumResults() - 1];
    program.steps.emplace_back(ReadStep{symbol, buffers.getBuffer(first)});
    repeated.steps.emplace_back(
        ReadStep{symbol, buffers.addBuffer(frame.results.back(), /*bytes=*/8)});
    loop.condition = {{values.get(goesOn), Condition::Test::NotEqual, 0}};
  }
  addAssignments(given, repeated);
  addAssignments(carried, repeated);
  program.steps.emplace_back(std::move(loop));
  addAssignments(last, program);
  // The counter is now the number of iterations.
  for (const auto &[result, place] : lastPlaces)
    addCopy(place, buffers.locate(result), result.getType(), program);
}

CallStep Exporter::addProgram(func::FuncOp callee, const Frame &frame) {
  bool isEntry = callee == function;
  buffers.addFunction(callee, frame);
  if (isEntry) {
    for (auto reuse : function.getOps<plan::ReuseOp>())
      addAlias(reuse);
    exportShapes();
  }

  // A program comes before those that it calls.
  unsigned number = bundle.programs.size();
  bundle.programs.emplace_back();
  Program program{isEntry ? "main" : callee.getName().str()};
  for (Operation &op : callee.front()) {
    if (auto launch = dyn_cast<plan::LaunchOp>(op))
      program.steps.emplace_back(addLaunch(launch));
    else if (auto read = dyn_cast<plan::ReadOp>(op))
      program.steps.emplace_back(addRead(read));
    else if (auto branch = dyn_cast<plan::IfOp>(op))
      addBranch(branch, frame, program);
    else if (auto loop = dyn_cast<plan::LoopOp>(op))
      addLoop(loop, frame, program);
  }

  std::vector<Requirement> own;
  for (auto op : callee.getOps<plan::RequireOp>())
    addRequirement(op, program, isEntry ? bundle.requirements : own);
  if (!own.empty()) {
    ReadStep check = createAssignment(Extent::getSymbol("%unread", 0, 1), 0);
    check.requirements = std::move(own);
    program.steps.insert(program.steps.begin(), std::move(check));
  }
  bundle.programs[number] = std::move(program);
  return {{number}};
}

LogicalResult Exporter::run() {
  Frame ports;
  for (unsigned index : llvm::seq(function.getNumArguments()))
    ports.arguments.push_back({BufferRange::Kind::Input, index});
  for (unsigned index : llvm::seq(function.getNumResults()))
    ports.results.push_back({BufferRange::Kind::Output, index});
  bundle.entry = addProgram(function, ports);
  return buffers.writeWeights(function.getLoc());
}

LogicalResult qdq::exportPlan(func::FuncOp function, Bundle &bundle) {
  return Exporter(function, bundle).run();
}
