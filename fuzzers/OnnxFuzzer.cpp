//===- OnnxFuzzer.cpp - Fuzzes the importer -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"
#include "QDQ/Import/Onnx.h"

#include "onnx/onnx_pb.h"
#include "llvm/ADT/StringExtras.h"

#include <random>

using namespace llvm;
using namespace qdq;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

/// Any file must import to a module that verifies, or be refused.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  MemoryBufferRef buffer(toStringRef(ArrayRef(data, size)), "input");
  consumeError(readOnnxTensor(buffer).takeError());
  std::optional<OnnxModel> model = expectedToOptional(OnnxModel::parse(buffer));
  if (!model)
    return 0;
  ImportOptions options;
  for (const OnnxInput &input : model->getInputs())
    if (input.shape)
      for (const OnnxDimension &dimension : *input.shape)
        if (!dimension.size)
          options.dimensions[dimension.symbol] = 2;

  // A context is slow to make, but never frees a type or an attribute.
  constexpr unsigned kImportsPerContext = 256;
  static std::optional<mlir::MLIRContext> context;
  static unsigned numImports = 0;
  if (numImports++ % kImportsPerContext == 0)
    context.emplace(mlir::MLIRContext::Threading::DISABLED);
  consumeError(model->import(*context, options).takeError());
  return 0;
}

namespace {
/// Changes one field of a model. Changing its bytes would seldom get past
/// protobuf, or name another operator or value.
class Mutator {
public:
  Mutator(onnx::ModelProto &model, unsigned seed) : random(seed) {
    collect(model);
  }
  void mutate();

private:
  /// A field, or with an `index`, one element of a repeated field.
  struct Place {
    Message *message;
    const FieldDescriptor *field;
    int index;
  };

  void collect(Message &message);
  template <typename Range>
  auto pick(const Range &range) {
    return *std::next(std::begin(range), random() % std::size(range));
  }
  int64_t makeInteger();
  void resize(Place place);
  std::string getString(Place place);
  std::string makeString(Place place);

  std::minstd_rand random;
  std::vector<Place> places;
};
} // namespace

void Mutator::collect(Message &message) {
  const Reflection *access = message.GetReflection();
  std::vector<const FieldDescriptor *> fields;
  access->ListFields(message, &fields);
  for (const FieldDescriptor *field : fields) {
    bool isMessage = field->message_type();
    if (!field->is_repeated()) {
      places.push_back({&message, field, -1});
      if (isMessage)
        collect(*access->MutableMessage(&message, field));
      continue;
    }
    for (int index : seq(access->FieldSize(message, field))) {
      places.push_back({&message, field, index});
      if (isMessage)
        collect(*access->MutableRepeatedMessage(&message, field, index));
    }
  }
}

int64_t Mutator::makeInteger() {
  static constexpr int64_t kEdges[] = {
      0, 1, -1, 64, 1 << 23, INT32_MAX, 1LL << 32, INT64_MAX, INT64_MIN};
  return random() % 2 ? pick(kEdges) : int64_t(random() % 32) - 5;
}

std::string Mutator::getString(Place place) {
  auto [message, field, index] = place;
  const Reflection *access = message->GetReflection();
  return index < 0 ? access->GetString(*message, field)
                   : access->GetRepeatedString(*message, field, index);
}

static std::vector<std::string> listOperators() {
  std::string page;
  raw_string_ostream os(page);
  printSupportedOnnxOperators(os);
  std::vector<std::string> names;
  for (StringRef word : split(page, '`'))
    if (word.consume_front("com.microsoft.") || all_of(word, isAlnum))
      names.emplace_back(word);
  return names;
}

std::string Mutator::makeString(Place place) {
  static const std::vector<std::string> operators = listOperators();
  if (place.field->name() == "op_type")
    return pick(operators);
  if (place.field->name() != "raw_data") {
    Place other = pick(places);
    for (int tries = 0; tries < 16; ++tries, other = pick(places))
      if (other.field->type() == place.field->type())
        return getString(other);
  }
  std::string bytes = getString(place);
  int64_t number = makeInteger();
  if (bytes.size() >= sizeof number)
    std::memcpy(&bytes[random() % (bytes.size() / 8) * 8], &number, 8);
  return bytes;
}

/// Drops the place's value, or repeats it.
void Mutator::resize(Place place) {
  auto [message, field, index] = place;
  const Reflection *access = message->GetReflection();
  if (index < 0)
    return access->ClearField(message, field);
  if (random() % 2) {
    for (int next : seq(index + 1, access->FieldSize(*message, field)))
      access->SwapElements(message, field, next - 1, next);
    access->RemoveLast(message, field);
  } else if (field->message_type()) {
    access->AddMessage(message, field)
        ->CopyFrom(access->GetRepeatedMessage(*message, field, index));
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    access->AddString(message, field, makeString(place));
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64) {
    access->AddInt64(message, field, makeInteger());
  }
}

void Mutator::mutate() {
  static constexpr float kReals[] = {0, -1, 0.5, 1e-40, 1e30, INFINITY, NAN};
  Place place = pick(places);
  auto [message, field, index] = place;
  const Reflection *access = message->GetReflection();
  auto set = [&, message = message, field = field,
              index = index](auto setOnly, auto setElement, auto value) {
    if (index < 0)
      (access->*setOnly)(message, field, value);
    else
      (access->*setElement)(message, field, index, value);
  };
  switch (random() % 8 ? field->cpp_type() : FieldDescriptor::CPPTYPE_MESSAGE) {
  case FieldDescriptor::CPPTYPE_INT32:
    return set(&Reflection::SetInt32, &Reflection::SetRepeatedInt32,
               int32_t(makeInteger()));
  case FieldDescriptor::CPPTYPE_INT64:
    return set(&Reflection::SetInt64, &Reflection::SetRepeatedInt64,
               makeInteger());
  case FieldDescriptor::CPPTYPE_FLOAT:
    return set(&Reflection::SetFloat, &Reflection::SetRepeatedFloat,
               pick(kReals));
  case FieldDescriptor::CPPTYPE_STRING:
    return set(&Reflection::SetString, &Reflection::SetRepeatedString,
               makeString(place));
  default:
    return resize(place);
  }
}

// NOLINTBEGIN(readability-identifier-naming)
/// Weak, since the build that only replays files has no libFuzzer.
extern "C" __attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data,
                                                         size_t size,
                                                         size_t maxSize);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  onnx::ModelProto model;
  if (seed % 8 != 0 && model.ParseFromArray(data, size) && model.has_graph()) {
    Mutator(model, seed).mutate();
    if (model.SerializeToArray(data, maxSize))
      return model.ByteSizeLong();
  }
  return LLVMFuzzerMutate(data, size, maxSize);
}
// NOLINTEND(readability-identifier-naming)
