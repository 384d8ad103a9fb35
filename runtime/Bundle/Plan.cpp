//===- Plan.cpp - How a bundle's kernels compute a model ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Plan.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

#include <map>

using namespace qdq;
using namespace llvm;

Amount Port::getDimension(unsigned axis) const {
  if (spec.shape[axis] != kDynamic)
    return spec.shape[axis];
  return dynamicSizes[count(ArrayRef(spec.shape).take_front(axis), kDynamic)];
}

bool Port::acceptsShape(ArrayRef<int64_t> shape) const {
  return std::equal(spec.shape.begin(), spec.shape.end(), shape.begin(),
                    shape.end(), [](int64_t own, int64_t given) {
                      return own == kDynamic || own == given;
                    });
}

std::string Port::describeType() const {
  std::string text;
  for (int64_t size : spec.shape)
    text += size == kDynamic ? "?x" : std::to_string(size) + "x";
  return text + getName(spec.elementType).str();
}

static unsigned getByteSize(const Argument &argument) {
  if (const auto *scalar = std::get_if<ScalarArgument>(&argument))
    return getBitWidth(scalar->type) / 8;
  if (const auto *amount = std::get_if<AmountArgument>(&argument))
    return getBitWidth(amount->type) / 8;
  return sizeof(uint64_t);
}

void Launch::packArguments(ArrayRef<uint64_t> words,
                           SmallVectorImpl<uint8_t> &packed) const {
  packed.clear();
  for (auto [argument, word] : zip_equal(arguments, words)) {
    unsigned size = getByteSize(argument);
    size_t offset = alignTo(packed.size(), size);
    packed.resize(offset + size);
    std::memcpy(&packed[offset], &word, size);
  }
}

void BundlePlan::addDefaultProgram() {
  if (!programs.empty())
    return;
  Program &program = programs.emplace_back();
  program.name = "main";
  for (unsigned launch = 0; launch < launches.size(); ++launch)
    program.steps.push_back(LaunchStep{launch});
}

bool BundlePlan::hasTables() const {
  return any_of(launches, [](const Launch &launch) {
    return any_of(launch.arguments, [](const Argument &argument) {
      return std::holds_alternative<TableArgument>(argument);
    });
  });
}

uint64_t BundlePlan::getScratchSize() const {
  std::map<unsigned, uint64_t> arenas;
  for (const BufferRange &buffer : buffers)
    if (buffer.kind == BufferRange::Kind::Scratch && buffer.offset.isFixed() &&
        buffer.size.isFixed())
      arenas[buffer.index] =
          std::max(arenas[buffer.index], uint64_t(buffer.offset.getFixed()) +
                                             uint64_t(buffer.size.getFixed()));
  return sum_of(make_second_range(arenas));
}

StringRef BundlePlan::getName(Amount amount) const {
  return amount.getKind() == Amount::Kind::Symbol
             ? symbols[amount.getIndex()].name
             : values[amount.getIndex()].name;
}

static std::string describePort(StringRef role, ArrayRef<Port> ports,
                                unsigned index) {
  if (ports[index].name.empty())
    return formatv("{0} {1}", role, index);
  return formatv("{0} '{1}'", role, ports[index].name);
}

std::string BundlePlan::describeInput(unsigned index) const {
  return describePort("input", inputs, index);
}

std::string BundlePlan::describeOutput(unsigned index) const {
  return describePort("output", outputs, index);
}

std::string BundlePlan::describeBuffer(unsigned index) const {
  const BufferRange &buffer = buffers[index];
  if (buffer.kind == BufferRange::Kind::Input)
    return describeInput(buffer.index);
  if (buffer.kind == BufferRange::Kind::Output)
    return describeOutput(buffer.index);
  return formatv(
      "{0} buffer {1}",
      buffer.kind == BufferRange::Kind::Weight ? "weight" : "scratch", index);
}
