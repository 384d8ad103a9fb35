//===- GroupKernels.cpp - Outlines a function's ops into kernels ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Attention.h"
#include "Analysis/Group.h"
#include "Analysis/Matmul.h"
#include "Dialect/Plan/Transforms/Partition.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "Dialect/Plan/Transforms/Weights.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Programs.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Remarks.h"
#include "mlir/IR/TypeUtilities.h"

namespace qdq {
#define GEN_PASS_DEF_GROUPKERNELSPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

/// return reshape(x); f(x) -> y = reshape(x); return y; f(reshape back(y))
///
/// Otherwise x would be stored for f, and then copied to the caller's buffer.
/// That is so of attention's probabilities, where a model gives them out.
static void readFromResults(Block &body) {
  ConstantSizes constants;
  for (OpOperand &operand : body.getTerminator()->getOpOperands()) {
    auto reshape = operand.get().getDefiningOp<tensor::ExpandShapeOp>();
    Value source = reshape ? reshape.getSrc() : Value();
    Operation *op = source ? source.getDefiningOp() : nullptr;
    if (!isa_and_present<linalg::GenericOp>(op) || isReduction(op) ||
        isScheduledMatmul(op) || source.hasOneUse() ||
        getNumElements(source) == 0 || constants.isConstant(source) ||
        llvm::is_contained(source.getUsers(), body.getTerminator()) ||
        !llvm::all_of(reshape->getUsers(), llvm::IsaPred<func::ReturnOp>))
      continue;
    // A later size may be one that is not yet read.
    if (llvm::any_of(llvm::make_pointer_range(llvm::make_range(
                         op->getIterator(), reshape->getIterator())),
                     plan::setsSymbols))
      continue;
    TensorBuilder builder(op->getNextNode());
    Value result = tensor::ExpandShapeOp::create(
        builder, reshape.getLoc(), reshape.getType(), source,
        reshape.getReassociationIndices(),
        plan::createSizes(builder, reshape.getLoc(), getShape(reshape)));
    Value back = tensor::CollapseShapeOp::create(
        builder, reshape.getLoc(), source.getType(), result,
        reshape.getReassociationIndices());
    source.replaceAllUsesExcept(back, result.getDefiningOp());
    reshape.replaceAllUsesWith(result);
  }
}

/// Each result needs a kernel of its own to fill the caller's buffer.
static void separateResults(Block &body) {
  TensorBuilder builder(body.getTerminator());
  DenseSet<Value> seen;
  for (OpOperand &operand : body.getTerminator()->getOpOperands()) {
    Value result = operand.get();
    Extents shape = getShape(result);
    if (getNumElements(result) == 0)
      operand.set(builder.empty(shape, getElementTypeOrSelf(result)));
    else if (!seen.insert(result).second || isa<BlockArgument>(result) ||
             !plan::getMeasures(result).empty() ||
             result.getDefiningOp<plan::WeightOp>() ||
             result.getDefiningOp<tensor::EmptyOp>() ||
             result.getDefiningOp<arith::ConstantOp>() ||
             (isScheduledMatmul(result.getDefiningOp()) && !result.hasOneUse()))
      operand.set(builder.copy(
          result, builder.getMultiDimIdentityMap(shape.size()), shape));
  }
}

/// The argument that `size` only reshapes or extends from 32 bits, if there is
/// one. The host can read that without a launch.
static Value skipWidening(Value size) {
  Value source = size;
  while (Operation *op = source.getDefiningOp()) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    bool extends =
        generic && !isReduction(op) && generic.getNumDpsInputs() == 1 &&
        matchPattern(generic.getBody()->getTerminator()->getOperand(0),
                     m_Op<arith::ExtSIOp>(
                         matchers::m_Val(generic.getBody()->getArgument(0))));
    if (!extends && !isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
      return size;
    source = op->getOperand(0);
  }
  return getNumElements(source) == 1 &&
                 plan::getStorageBits(source.getType()) >= 32
             ? source
             : size;
}

/// Gives each update in place the tensors that it needs in memory. A kernel of
/// its own computes the rows, and another the destination, so that no other op
/// sees either.
static void separateUpdates(Block &body) {
  // The layers of a model mostly share their starts.
  DenseMap<Value, Value> stored;
  for (Operation &op : body) {
    TensorBuilder builder(&op);
    auto separate = [&](OpOperand &operand) {
      operand.set(plan::MaterializeOp::create(builder, operand.get()));
    };
    auto store = [&](OpOperand &operand) {
      if (namesMemory(operand.get()))
        return;
      Value &shared = stored[operand.get()];
      if (!shared)
        shared = plan::MaterializeOp::create(builder, operand.get());
      operand.set(shared);
    };
    if (auto read = dyn_cast<plan::ReadOp>(op)) {
      read.getSourceMutable().set(skipWidening(read.getSource()));
      store(read.getSourceMutable());
    } else if (isa<plan::ProgramCall>(op)) {
      llvm::for_each(op.getOpOperands(), store);
    } else if (auto reuse = dyn_cast<plan::ReuseOp>(op)) {
      llvm::for_each(reuse.getCopyMutable(), separate);
    } else if (auto scatter = dyn_cast<plan::ScatterOp>(op)) {
      llvm::for_each(scatter.getStartsMutable(), store);
      if (Value destination = scatter.getDestination();
          !destination.getDefiningOp<plan::ReuseOp>() ||
          !destination.hasOneUse())
        separate(scatter.getDestinationMutable());
      separate(scatter.getRowsMutable());
    }
  }
}

/// Nests concatenations, since one kernel takes only so many arguments.
static void limitConcatInputs(Block &body) {
  constexpr size_t kMaxInputs = 16;
  for (auto concat : body.getOps<tensor::ConcatOp>()) {
    TensorBuilder builder(concat);
    while (concat.getInputs().size() > kMaxInputs) {
      SmallVector<Value> parts;
      for (ValueRange rest = concat.getInputs(); !rest.empty();) {
        ValueRange inputs = rest.take_front(kMaxInputs);
        parts.push_back(builder.concat(inputs, concat.getDim()));
        rest = rest.drop_front(inputs.size());
      }
      concat.getInputsMutable().assign(parts);
    }
  }
}

namespace {
/// The ops that a root's kernel inlines, in order, and what they read.
struct Slice {
  void add(Operation *op, const Partition &partition);

  /// The first part of the kernel's name, after its most costly op.
  StringRef getKind() const;

  SetVector<Operation *> ops;
  SetVector<Value> inputs;
};

/// Moves the ops of one function into kernels, and dispatches those in order.
class Outliner {
public:
  Outliner(func::FuncOp function, SymbolTable &symbols,
           const Partition &partition)
      : function(function), symbols(symbols), partition(partition),
        builder(function) {}
  void run();

private:
  std::string chooseName(Value root, const Slice &slice);
  void dispatch(Value root);
  /// Moves an op that stays in the function after the dispatches so far.
  void keep(Operation *op);

  func::FuncOp function;
  SymbolTable &symbols;
  const Partition &partition;
  OpBuilder builder;
  /// From each tensor in memory to the result of its dispatch.
  IRMapping dispatched;
  int64_t numKernels = 0, numConditions = 0;
};

struct GroupKernelsPass : qdq::impl::GroupKernelsPassBase<GroupKernelsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

/// Adds the ops depth first, not in the function's order. Two equal layers then
/// give equal kernels, which `--plan-share-kernels` can merge.
void Slice::add(Operation *op, const Partition &partition) {
  for (Value source : getSources(op)) {
    if (getNumElements(source) == 0)
      continue;
    if (partition.isInMemory(source))
      inputs.insert(source);
    else if (!ops.contains(source.getDefiningOp()))
      add(source.getDefiningOp(), partition);
  }
  ops.insert(op);
}

StringRef Slice::getKind() const {
  for (Operation *op : ops)
    if (irregular::isIrregular(op))
      return op->getName().stripDialect();
  if (llvm::any_of(ops, llvm::IsaPred<AttentionOp>))
    return "attention";
  if (llvm::any_of(ops, isScheduledMatmul))
    return "matmul";
  return llvm::any_of(ops, isReduction) ? "reduction" : "pointwise";
}

/// Clones `op`, with a placeholder for each operand of which it reads nothing.
static void cloneInto(OpBuilder &builder, Operation *op, IRMapping &mapping) {
  IRMapping local = mapping;
  op->walk([&](Operation *user) {
    for (Value operand : user->getOperands())
      if (operand.getParentBlock() == op->getBlock() &&
          !local.contains(operand))
        local.map(operand, isa<ShapedType>(operand.getType())
                               ? plan::createEmpty(builder, op->getLoc(),
                                                   operand.getType())
                               : arith::ConstantOp::create(
                                     builder, op->getLoc(),
                                     builder.getZeroAttr(operand.getType())));
  });
  Operation *clone = builder.clone(*op, local);
  for (auto [from, to] : llvm::zip_equal(op->getResults(), clone->getResults()))
    if (!mapping.contains(from))
      mapping.map(from, to);
}

/// Tells each node of the model which kernel it is in.
static void remarkOnNodes(plan::KernelOp kernel) {
  Location loc = kernel.getLoc();
  auto fused = dyn_cast<FusedLoc>(loc);
  for (Location node : fused ? fused.getLocations() : ArrayRef(loc))
    remark::analysis(node, remark::RemarkOpts::name("node").category("qdq"))
        << remark::metric("Kernel", kernel.getName());
}

static void eraseDeadOps(Block &body) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

/// Most conditions join another kernel, which must leave no gap in the names.
std::string Outliner::chooseName(Value root, const Slice &slice) {
  if (llvm::all_of(root.getUsers(), llvm::IsaPred<plan::CheckOp>))
    return "condition_" + std::to_string(numConditions++);
  return (slice.getKind() + "_" + Twine(numKernels++)).str();
}

/// The op that writes `root` into a larger tensor, if there is one.
static plan::ScatterOp findScatter(Value root) {
  for (Operation *user : root.getUsers())
    if (auto scatter = dyn_cast<plan::ScatterOp>(user);
        scatter && scatter.getRows() == root)
      return scatter;
  return nullptr;
}

/// Gives `kernel` one more result, if it is attention that splits its keys.
static void addWorkspace(plan::KernelOp kernel) {
  std::optional<Attention> attention = Attention::find(kernel);
  Extent size = attention ? attention->getWorkspaceSize(
                                attention->op->getAttr(plan::kScheduleAttrName))
                          : 0;
  if (size == 0)
    return;
  auto results = cast<plan::ReturnOp>(kernel.front().getTerminator());
  TensorBuilder builder(results);
  results.getWorkspaceMutable().assign(
      builder.empty(size, builder.getF32Type()));
  kernel.setType(builder.getFunctionType(kernel.getArgumentTypes(),
                                         results->getOperandTypes()));
}

void Outliner::dispatch(Value root) {
  Slice slice;
  slice.add(root.getDefiningOp(), partition);
  Value result = root, destination;
  if (plan::ScatterOp scatter = findScatter(root)) {
    if (Value starts = scatter.getStarts())
      slice.inputs.insert(starts);
    slice.ops.insert(scatter);
    result = scatter;
    destination = dispatched.lookupOrDefault(scatter.getDestination());
  }
  SmallVector<Location> nodes;
  for (Operation *op : slice.ops)
    if (!isa<arith::ConstantOp, tensor::EmptyOp, linalg::FillOp, plan::SizeOp>(
            op))
      nodes.push_back(op->getLoc());
  Location loc = builder.getFusedLoc(nodes);

  builder.setInsertionPoint(function);
  ValueRange inputs = slice.inputs.getArrayRef();
  auto kernel = plan::KernelOp::create(
      builder, loc, chooseName(root, slice),
      builder.getFunctionType(inputs.getTypes(), result.getType()));
  symbols.insert(kernel);
  remarkOnNodes(kernel);
  builder.setInsertionPointToStart(&kernel.front());
  IRMapping mapping;
  mapping.map(inputs, kernel.getArguments());
  for (Operation *op : slice.ops)
    cloneInto(builder, op, mapping);
  plan::ReturnOp::create(builder, loc, mapping.lookup(result),
                         /*partials=*/Value());
  addWorkspace(kernel);

  builder.setInsertionPoint(function.front().getTerminator());
  SmallVector<Value> destinations;
  if (destination)
    destinations.push_back(destination);
  for (Type type : kernel.getResultTypes().drop_front(destinations.size()))
    destinations.push_back(plan::createEmpty(builder, loc, type));
  auto operands = llvm::map_to_vector(
      inputs, [&](Value input) { return dispatched.lookupOrDefault(input); });
  auto call =
      plan::DispatchOp::create(builder, loc, kernel.getResultTypes(),
                               kernel.getName(), destinations, operands);
  dispatched.map(result, call.getResult(0));
}

void Outliner::keep(Operation *op) {
  if (Operation *terminator = function.front().getTerminator();
      op != terminator)
    op->moveBefore(terminator);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(dispatched.lookupOrDefault(operand.get()));
}

void Outliner::run() {
  Block &body = function.front();
  auto ops = llvm::to_vector(llvm::make_pointer_range(body));
  for (Operation *op : ops) {
    for (Value result : op->getResults())
      if (partition.roots.contains(result))
        dispatch(result);
    if (isa<plan::ReadOp, plan::ReuseOp, plan::ProgramCall>(op))
      keep(op);
  }
  for (Operation *op : ops)
    if (isa<plan::CheckOp>(op) || op == body.getTerminator())
      keep(op);
}

static void groupKernels(func::FuncOp function, SymbolTable &symbols,
                         const TargetCosts &costs) {
  Block &body = function.front();
  readFromResults(body);
  separateResults(body);
  separateUpdates(body);
  limitConcatInputs(body);
  Partition partition = partitionIntoKernels(body, costs);
  chooseLayouts(body, partition, costs);
  Outliner(function, symbols, partition).run();

  // An op that was cloned into a kernel may also feed another weight. The
  // interpreter evaluates that one, and needs the constant, not the
  // plan.weight.
  for (auto weight : body.getOps<plan::WeightOp>())
    weight.getResult().replaceUsesWithIf(weight.getValue(), [](OpOperand &use) {
      return !isa<plan::DispatchOp, plan::CheckOp, plan::ReadOp,
                  plan::ProgramCall>(use.getOwner());
    });
  eraseDeadOps(body);
}

void GroupKernelsPass::runOnOperation() {
  llvm::Expected<TargetCosts> costs = lookUpCosts(target);
  if (!costs) {
    getOperation().emitError(llvm::toString(costs.takeError()));
    return signalPassFailure();
  }
  SymbolTable symbols(getOperation());
  for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
    if (failed(verifyIsPlannable(function)))
      return signalPassFailure();
    groupKernels(function, symbols, *costs);
  }
}
