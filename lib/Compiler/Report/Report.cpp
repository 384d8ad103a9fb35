//===- Report.cpp - Records what becomes of each node of a model ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Report.h"

#include "Analysis/Matmul.h"
#include "Compiler/NodeRanks.h"
#include "Compiler/Report/MatrixUnitMiss.h"
#include "Compiler/Report/Traffic.h"
#include "Conversion/LinalgToGPU/Schedules/ExplainSchedule.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Sizes.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Target/Cpu.h"
#include "QDQ/Transforms/Precision.h"
#include "Support/Text.h"

using namespace mlir;
using namespace qdq;

Report::Cost &Report::Cost::operator+=(const Cost &other) {
  multiplyAdds += other.multiplyAdds;
  bytes += other.bytes;
  measured += other.measured;
  return *this;
}

Report::Report(ArrayRef<OnnxNode> nodes) {
  for (const OnnxNode &node : nodes)
    addNode({toUTF8(node.name), toUTF8(node.operatorName)});
}

void Report::addNode(Node node) {
  positions[node.name].push_back(nodes.size());
  nodes.push_back(std::move(node));
}

SmallVector<Report::Node *> Report::findNodes(Location location) {
  SmallVector<Node *> found;
  for (const std::string &name : getNodeNames(location))
    for (size_t position : positions.lookup(name))
      found.push_back(&nodes[position]);
  return found;
}

void Report::charge(ArrayRef<std::string> names, Cost cost) {
  total += cost;
  const std::string *name = llvm::find_if(
      names, [&](StringRef node) { return positions.contains(node); });
  if (name != names.end())
    nodes[positions[*name].front()].cost += cost;
}

void Report::recordSource(ModuleOp module) {
  bool listsNodes = nodes.empty();
  ConstantExpressions constants;
  forEachComputation(module, [&](Operation *op) {
    if (listsNodes)
      for (const std::string &name : getNodeNames(op->getLoc()))
        if (!positions.contains(name))
          addNode({name, op->getName().getStringRef().str()});
    // A node's last op gives its result.
    for (Node *node : findNodes(op->getLoc()))
      node->absence = constants.contains(op->getResult(0)) ? "at compile time"
                                                           : "rewritten away";
  });
}

void Report::recordWideTensors(ArrayRef<WideTensor> tensors) {
  for (const WideTensor &tensor : tensors)
    findings.push_back({Explanation::Kind::WideTensor,
                        getNodeNames(tensor.location), "f32", tensor.describe(),
                        tensor.reason.str(), Arithmetic::Float,
                        /*isRoutine=*/false, /*loopSizes=*/{}});
}

void Report::recordRewrites(ModuleOp module) {
  for (const auto &[location, precision] : describeNodes(module)) {
    for (Node *node : findNodes(location)) {
      node->precision = precision.types;
      node->arithmetic = precision.arithmetic;
    }
  }
  auto getOperator = [&](StringRef name) -> std::string {
    auto found = positions.find(toUTF8(name));
    return found == positions.end() ? "another op"
                                    : nodes[found->second.front()].operatorName;
  };
  for (auto [item, general] :
       llvm::zip_equal(explain(module), explain(module, getOperator)))
    findings.push_back({item.kind, getNodeNames(item.location), item.precision,
                        toUTF8(item.reason), general.reason, item.arithmetic,
                        item.isRoutine, item.loopSizes});
}

//===----------------------------------------------------------------------===//
// The plan
//===----------------------------------------------------------------------===//

void Report::amendContractions(const llvm::StringSet<> &names, StringRef suffix,
                               StringRef reason,
                               std::optional<Arithmetic> arithmetic) {
  for (Finding &finding : findings) {
    if (finding.kind != Explanation::Kind::FloatContraction ||
        finding.nodes.empty() || !names.contains(finding.nodes.front()) ||
        !llvm::is_contained(
            {Arithmetic::QuantizedWeights, Arithmetic::Dequantized},
            finding.arithmetic))
      continue;
    finding.reason = finding.generalReason = reason;
    finding.arithmetic = arithmetic.value_or(finding.arithmetic);
    finding.isRoutine = finding.arithmetic == Arithmetic::Codes;
    for (size_t position : positions.lookup(finding.nodes.front())) {
      nodes[position].precision = finding.precision + suffix.str();
      nodes[position].arithmetic = finding.arithmetic;
    }
    finding.precision += suffix;
  }
}

/// A number for each dimension of the inputs, by its name before planning,
/// which may have found that `total` is `past + sequence`.
static llvm::StringMap<int64_t> estimateDimensions(func::FuncOp function) {
  llvm::StringMap<int64_t> numbers;
  for (auto [argument, type] : llvm::enumerate(function.getArgumentTypes()))
    for (auto [axis, size] : llvm::enumerate(plan::getExtents(type)))
      numbers[getDimensionName(function, argument, axis)] = size.estimate();
  return numbers;
}

static double countIterations(ArrayRef<Extent> loopSizes,
                              const llvm::StringMap<int64_t> &dimensions) {
  auto replace = [&](const Extent::Factor &symbol) {
    auto found = dimensions.find(symbol.name);
    return found == dimensions.end()
               ? Extent::getSymbol(symbol.name, symbol.min, symbol.max)
               : Extent(found->second);
  };
  double count = 1;
  for (const Extent &size : loopSizes)
    count *= std::max<int64_t>(size.substitute(replace).estimate(), 0);
  return count;
}

void Report::recordPlan(ModuleOp module, StringRef planTarget,
                        const NodeRanks &ranks) {
  target = planTarget;
  FailureOr<func::FuncOp> function = getEntryFunction(module);
  if (failed(function))
    return;

  for (Type type : function->getArgumentTypes())
    for (const Extent &size : plan::getExtents(type))
      size.forEachSymbol([&](const Extent::Factor &symbol) {
        sizes[toUTF8(symbol.name)] =
            Extent::getSymbol(symbol.name, symbol.min, symbol.max).estimate();
      });
  llvm::StringMap<int64_t> dimensions = estimateDimensions(*function);
  for (Finding &finding : findings) {
    if (!finding.isContraction())
      continue;
    finding.multiplyAdds = countIterations(finding.loopSizes, dimensions);
    charge(finding.nodes, {finding.multiplyAdds});
  }

  // Equal layers share a kernel, whose ops have only the first one's location.
  SymbolTable symbols(module);
  llvm::StringSet<> inInt8, blockScaled, missed;
  auto addMiss = [&](const MatrixUnitMiss &miss, Location loc,
                     std::vector<std::string> names) {
    if (std::vector<std::string> own = getNodeNames(loc);
        !own.empty() && llvm::is_contained(names, own.front()))
      names = std::move(own);
    names.resize(std::min<size_t>(names.size(), 1));
    // Several kernels may compute one contraction.
    if (names.empty() || missed.insert(names.front()).second)
      findings.push_back({Explanation::Kind::OffMatrixUnit, names,
                          miss.precision, miss.reason, miss.reason,
                          Arithmetic::Float, /*isRoutine=*/false,
                          /*loopSizes=*/{}});
  };
  module.walk([&](plan::DispatchOp dispatch) {
    // The report is for typical sizes.
    if (dispatch.getGuard().estimate() == 0)
      return;
    ++numLaunches;
    std::vector<std::string> names = getNodeNames(dispatch.getLoc());
    llvm::StringSet<> matmuls = ranks.getMatmuls(names);
    ranks.sort(names);
    auto kernel = symbols.lookup<plan::KernelOp>(dispatch.getKernel());
    charge(names, {/*multiplyAdds=*/0, estimateTraffic(kernel)});
    for (Operation &op : kernel.front()) {
      if (auto miss = MatrixUnitMiss::find(&op, target))
        addMiss(*miss, op.getLoc(), names);
      if (op.hasAttr(plan::kQuantizesLhsAttrName))
        inInt8.insert_range(matmuls.keys());
      if (std::optional<Matmul> matmul = Matmul::match(&op);
          matmul && matmul->lhs.scales)
        blockScaled.insert_range(matmuls.keys());
    }
  });
  // A back end may take the one lossy step that a model or a user allows.
  amendContractions(inInt8, ", in int8",
                    "its kernel quantizes the activations, as accuracy_level "
                    "or --int8-activations allows",
                    std::nullopt);
  amendContractions(blockScaled, ", block-scaled",
                    "the matrix unit takes its codes and their scales",
                    Arithmetic::Codes);

  if (isCpuTarget(target))
    return;
  const Chip &chip = cantFail(lookUpChip(target));
  for (auto kernel : module.getOps<plan::KernelOp>())
    for (const ScheduleReason &own : explainSchedule(kernel, chip))
      schedules.push_back({own.function, own.schedule, own.reason});
}

void Report::recordKernels(ModuleOp module) {
  module.walk([&](plan::LaunchOp launch) {
    // An op may carry the location of a constant that it was built with.
    for (Node *node : findNodes(launch.getLoc()))
      if (!node->precision.empty() &&
          !llvm::is_contained(node->kernels, launch.getKernel()))
        node->kernels.push_back(launch.getKernel().str());
  });
  for (Node &node : nodes) {
    if (node.kernels.empty())
      node.precision.clear();
    else
      node.absence.clear();
  }
  // A tensor that was widened may since have become codes.
  llvm::erase_if(findings, [&](const Finding &finding) {
    auto isComputed = [&](StringRef name) {
      return llvm::any_of(positions.lookup(name), [&](size_t position) {
        return !nodes[position].kernels.empty();
      });
    };
    return finding.kind == Explanation::Kind::WideTensor &&
           llvm::none_of(finding.nodes, isComputed);
  });
}

//===----------------------------------------------------------------------===//
// Runs and formats
//===----------------------------------------------------------------------===//

void Report::setTitle(StringRef text) { title = toUTF8(text); }

void Report::recordMeasurement(ArrayRef<std::string> launchNodes, double amount,
                               Unit unit) {
  measuredUnit = unit;
  charge(launchNodes, {/*multiplyAdds=*/0, /*bytes=*/0, amount});
}

using Printer = void (Report::*)(raw_ostream &) const;

static Printer findPrinter(StringRef format) {
  return llvm::StringSwitch<Printer>(format)
      .Case("summary", &Report::printSummary)
      .Case("table", &Report::printTable)
      .Case("json", &Report::printJSON)
      .Case("html", &Report::printHTML)
      .Default(nullptr);
}

bool Report::isFormat(StringRef name) { return findPrinter(name) != nullptr; }

void Report::print(raw_ostream &os, StringRef format) const {
  assert(isFormat(format) && "unknown format");
  (this->*findPrinter(format))(os);
}
