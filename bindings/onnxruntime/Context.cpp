//===- Context.cpp - Compiled parts as EPContext nodes --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/onnxruntime/Context.h"

#include "llvm/Support/Path.h"

#include "onnxruntime_session_options_config_keys.h"

using llvm::StringRef;
namespace path = llvm::sys::path;

namespace qdq::provider {

constexpr const char *kContextType = "EPContext";
constexpr const char *kContextDomain = "com.microsoft";

static std::string placeBeside(StringRef modelPath, StringRef name) {
  llvm::SmallString<128> result = path::parent_path(modelPath);
  path::append(result, name);
  return std::string(result);
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

template <typename T>
static T getAttribute(const Node &node, const char *name, T value = {}) {
  for (Ort::ConstOpAttr attribute : node.source.GetAttributes())
    if (attribute.GetName() == name)
      check(attribute.GetValue(value));
  return value;
}

bool isOwnContextNode(const Node &node) {
  return node.type == kContextType && node.domain == kContextDomain &&
         getAttribute<std::string>(node, "source") == kProviderName;
}

static Owned<QDQBundle> readBundle(const Node &node, StringRef modelPath) {
  auto contents = getAttribute<std::string>(node, "ep_cache_context");
  if (getAttribute<int64_t>(node, "embed_mode", 1) != 0)
    return create<QDQBundle>(qdqBundleUnpack, contents.data(), contents.size());

  if (modelPath.empty())
    fail(ORT_INVALID_ARGUMENT,
         "its bundle is beside the model, which was not read from a file; give "
         "the model's path as {0}",
         kOrtSessionOptionEpContextFilePath);
  if (path::is_absolute(contents) || StringRef(contents).contains('\0') ||
      std::count(path::begin(contents), path::end(contents), "..") != 0)
    fail(ORT_INVALID_GRAPH, "its bundle '{0}' is outside the model's folder",
         contents);
  return create<QDQBundle>(qdqBundleRead,
                           placeBeside(modelPath, contents).c_str());
}

static std::vector<std::string> getNames(llvm::ArrayRef<Value *> values) {
  std::vector<std::string> names;
  for (const Value *value : values)
    names.push_back(value ? value->name : "");
  return names;
}

CompiledPart readContextNode(const Node &node, const ContextOptions &options,
                             const std::string &modelPath) {
  try {
    return {readBundle(node, modelPath.empty() ? options.modelPath : modelPath),
            {getNames(node.inputs), getNames(node.outputs)}};
  } catch (const Ort::Exception &error) {
    fail(ORT_INVALID_GRAPH, "node '{0}' (EPContext): {1}", node.name,
         error.what());
  }
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

static std::string packBundle(const QDQBundle &bundle) {
  size_t size = qdqBundleGetPackedSize(&bundle);
  if (size > INT32_MAX)
    fail(ORT_INVALID_ARGUMENT,
         "a model file holds at most 2 GiB, but the bundle has {0} bytes; set "
         "{1} to 0",
         size, kOrtSessionOptionEpContextEmbedMode);
  std::string bytes(size, '\0');
  check(qdqBundlePack(&bundle, bytes.data(), size));
  return bytes;
}

/// Gives the folder's name, such as `model_ctx_0.qdq` for `model_ctx.onnx`.
static std::string writeBundle(const QDQBundle &bundle, size_t index,
                               const ContextOptions &options,
                               StringRef modelPath) {
  bool isNamed = !options.modelPath.empty();
  if (!isNamed && modelPath.empty())
    fail(ORT_INVALID_ARGUMENT,
         "there is no folder to write the bundle to; set {0}, or set {1} to 1",
         kOrtSessionOptionEpContextFilePath,
         kOrtSessionOptionEpContextEmbedMode);
  StringRef model = isNamed ? StringRef(options.modelPath) : modelPath;
  std::string name = llvm::formatv("{0}{1}_{2}.qdq", path::stem(model),
                                   isNamed ? "" : "_ctx", index);
  check(qdqBundleWrite(&bundle, placeBeside(model, name).c_str()));
  return name;
}

Ort::Node writeContextNode(const CompiledPart &part, const std::string &name,
                           size_t index, const ContextOptions &options,
                           const std::string &modelPath) {
  std::vector<Ort::OpAttr> attributes;
  auto addString = [&](const char *key, StringRef value) {
    attributes.emplace_back(key, value.data(), value.size(),
                            ORT_OP_ATTR_STRING);
  };
  addString("source", kProviderName);
  addString("hardware_architecture", qdqBundleGetTarget(part.bundle.get()));
  addString("ep_cache_context",
            options.isEmbedded
                ? packBundle(*part.bundle)
                : writeBundle(*part.bundle, index, options, modelPath));
  int64_t mode = options.isEmbedded;
  attributes.emplace_back("embed_mode", &mode, 1, ORT_OP_ATTR_INT);
  return {kContextType,      kContextDomain,     options.nodeNamePrefix + name,
          part.ports.inputs, part.ports.outputs, attributes};
}

} // namespace qdq::provider
