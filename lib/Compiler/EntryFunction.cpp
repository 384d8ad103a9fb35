//===- EntryFunction.cpp - The function that is the model -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/EntryFunction.h"

#include "QDQ/Dialect/QDQ/Sizes.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

using namespace mlir;
using namespace qdq;

template <typename Range>
static std::string listNames(Range functions) {
  constexpr size_t kMaxListed = 8;
  SmallVector<std::string> names;
  for (func::FuncOp function : functions)
    names.push_back("@" + function.getName().str());
  if (names.size() > kMaxListed) {
    names.resize(kMaxListed);
    names.push_back("...");
  }
  return names.empty() ? "none" : llvm::join(names, ", ");
}

static FailureOr<func::FuncOp> findDefault(ModuleOp module) {
  auto candidates = llvm::filter_to_vector(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return function.isPublic(); });
  for (func::FuncOp function : candidates)
    if (candidates.size() == 1 || function.getName() == "main")
      return function;
  SymbolTableCollection tables;
  SymbolUserMap users(tables, module);
  auto uncalled =
      llvm::filter_to_vector(candidates, [&](func::FuncOp function) {
        return users.useEmpty(function);
      });
  if (uncalled.size() == 1)
    return uncalled.front();
  return emitError(module.getLoc(), "expected one public function, or --entry "
                                    "to name one, but got ")
         << listNames(candidates);
}

static FailureOr<func::FuncOp> findEntry(ModuleOp module, StringRef name) {
  FailureOr<func::FuncOp> function =
      name.empty() ? findDefault(module)
                   : module.lookupSymbol<func::FuncOp>(name);
  if (failed(function))
    return failure();
  if (!*function)
    return emitError(module.getLoc(), "the module has no function @")
           << name << "; it has " << listNames(module.getOps<func::FuncOp>());
  if (!function->getBody().hasOneBlock())
    return emitError(function->getLoc(), "expected a body of one block");
  return function;
}

FailureOr<func::FuncOp> qdq::getEntryFunction(ModuleOp module) {
  return findEntry(module, /*name=*/"");
}

LogicalResult qdq::selectEntryFunction(ModuleOp module, StringRef name) {
  name.consume_front("@");
  FailureOr<func::FuncOp> entry = findEntry(module, name);
  if (failed(entry))
    return failure();

  // Whatever is no function stays, and keeps what it refers to.
  SetVector<Operation *> needed;
  for (Operation &op : *module.getBody())
    if (&op == *entry || !isa<FunctionOpInterface>(op))
      needed.insert(&op);
  SymbolTable symbols(module);
  for (size_t i = 0; i < needed.size(); ++i)
    if (auto uses = SymbolTable::getSymbolUses(needed[i]))
      for (const SymbolTable::SymbolUse &use : *uses)
        if (Operation *used =
                symbols.lookup(use.getSymbolRef().getRootReference()))
          needed.insert(used);

  for (Operation &op : llvm::make_early_inc_range(*module.getBody())) {
    if (!needed.contains(&op))
      op.erase();
    else if (auto function = dyn_cast<func::FuncOp>(op))
      function.setVisibility(function == *entry
                                 ? SymbolTable::Visibility::Public
                                 : SymbolTable::Visibility::Private);
  }
  return success();
}

static std::string getPortName(DictionaryAttr attributes, StringRef role,
                               unsigned index) {
  if (attributes)
    if (auto name = attributes.getAs<StringAttr>(QDQDialect::nameAttrName))
      return name.str();
  return (role + "_" + Twine(index)).str();
}

std::string qdq::getInputName(func::FuncOp function, unsigned index) {
  return getPortName(function.getArgAttrDict(index), "input", index);
}

std::string qdq::getOutputName(func::FuncOp function, unsigned index) {
  return getPortName(function.getResultAttrDict(index), "output", index);
}

static LogicalResult appendPorts(Location loc, StringRef role, TypeRange types,
                                 ArrayAttr allAttributes, bool mayBeDynamic,
                                 std::vector<Port> &ports) {
  for (auto [index, type] : llvm::enumerate(types)) {
    auto attributes = allAttributes ? cast<DictionaryAttr>(allAttributes[index])
                                    : DictionaryAttr();
    std::string name = getPortName(attributes, role, index);
    // The limits on a tensor's size apply here to its fixed dimensions.
    Type fixed = type;
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (tensor && mayBeDynamic)
      fixed =
          tensor.clone(llvm::map_to_vector(tensor.getShape(), [](int64_t size) {
            return std::max<int64_t>(size, ShapedType::isDynamic(size));
          }));
    std::optional<TensorSpec> spec =
        getTensorSpec(fixed, getSignedness(attributes));
    if (!spec)
      return emitError(loc)
             << "expected " << role << " '" << name << "' to be a tensor of "
             << (mayBeDynamic ? "known rank" : "static shape")
             << " and a supported element type, but got " << type;
    if (llvm::Error error = spec->verify())
      return emitError(loc)
             << role << " '" << name << "': " << toString(std::move(error));
    for (auto [axis, size] : llvm::enumerate(spec->shape))
      if (tensor.isDynamicDim(axis))
        size = Port::kDynamic;
    ports.push_back({std::move(name), std::move(*spec)});
  }
  return success();
}

FailureOr<Signature> qdq::getSignature(func::FuncOp function,
                                       bool mayBeDynamic) {
  Signature signature;
  if (failed(appendPorts(
          function.getLoc(), "input", function.getArgumentTypes(),
          function.getArgAttrsAttr(), mayBeDynamic, signature.inputs)) ||
      failed(appendPorts(function.getLoc(), "output", function.getResultTypes(),
                         function.getResAttrsAttr(), mayBeDynamic,
                         signature.outputs)))
    return failure();
  return signature;
}

std::string qdq::describeLocation(Location loc) {
  SmallVector<std::string> names;
  loc->walk([&](Location part) {
    if (auto name = dyn_cast<NameLoc>(part))
      names.push_back("'" + name.getName().str() + "'");
    return WalkResult::advance();
  });
  if (!names.empty())
    return llvm::join(names, ", ");
  if (auto place = loc->findInstanceOf<FileLineColLoc>())
    return llvm::formatv("{0}:{1}:{2}", place.getFilename().getValue(),
                         place.getLine(), place.getColumn());
  return "an unknown location";
}
