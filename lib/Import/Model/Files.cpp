//===- Files.cpp - The files that make up an ONNX model -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Scope.h"

#include "llvm/Support/Path.h"

#include <set>

using namespace qdq;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

/// Finds the tensors by reflection, since they may be anywhere: in
/// initializers, attributes, sparse tensors, branches and functions.
static void collectLocations(const Message &message,
                             std::set<std::string> &locations) {
  if (message.GetDescriptor() == onnx::TensorProto::descriptor()) {
    const auto &tensor = static_cast<const onnx::TensorProto &>(message);
    for (const onnx::StringStringEntryProto &entry : tensor.external_data())
      if (entry.key() == "location")
        locations.insert(entry.value());
    return;
  }
  const google::protobuf::Reflection &reflection = *message.GetReflection();
  std::vector<const FieldDescriptor *> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor *field : fields) {
    if (field->type() != FieldDescriptor::TYPE_MESSAGE)
      continue;
    if (!field->is_repeated()) {
      collectLocations(reflection.GetMessage(message, field), locations);
      continue;
    }
    for (int index : llvm::seq(reflection.FieldSize(message, field)))
      collectLocations(reflection.GetRepeatedMessage(message, field, index),
                       locations);
  }
}

std::vector<std::string> OnnxModel::getExternalLocations() const {
  std::set<std::string> locations;
  collectLocations(file->proto, locations);
  return {locations.begin(), locations.end()};
}

std::vector<std::string> OnnxModel::getFiles() const {
  if (file->path.empty())
    return {};
  std::vector<std::string> paths = {file->path};
  for (const std::string &location : getExternalLocations()) {
    llvm::SmallString<128> relative(location);
    llvm::sys::path::remove_dots(relative, /*remove_dot_dot=*/true);
    paths.push_back(
        (llvm::sys::path::parent_path(file->path) + "/" + relative).str());
  }
  return paths;
}
