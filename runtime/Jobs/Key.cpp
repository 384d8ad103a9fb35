//===- Key.cpp - Names an entry of the cache ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Jobs/Key.h"

#include "Support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"

#include <elf.h>

using namespace llvm;
using namespace qdq;

KeyBuilder &KeyBuilder::add(StringRef text) {
  constexpr size_t kChunk = 16 << 20;
  hasher.update(utostr(text.size()) + ":");
  for (; !text.empty() && !(shouldStop && shouldStop());
       text = text.substr(kChunk))
    hasher.update(text.take_front(kChunk));
  return *this;
}

static std::string describeHost() {
  std::vector<std::string> features;
  for (const auto &[name, isPresent] : sys::getHostCPUFeatures())
    if (isPresent)
      features.push_back(name.str());
  llvm::sort(features);
  return join(features, ",");
}

KeyBuilder &KeyBuilder::add(const JobOptions &options) {
  static const std::string kHost = describeHost();
  std::vector<std::string> assignments = options.listRelevant();
  add(utostr(assignments.size()));
  for (const std::string &assignment : assignments)
    add(assignment);
  return add(options.getText("target") == "cpu" ? kHost : "");
}

std::string KeyBuilder::finish() {
  return toHex(hasher.final(), /*LowerCase=*/true);
}

template <typename T>
static std::optional<T> readAt(StringRef file, uint64_t offset) {
  StringRef bytes = file.substr(offset, sizeof(T));
  if (bytes.size() != sizeof(T))
    return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  return value;
}

static std::optional<std::string> findBuildId(StringRef notes, Align align) {
  while (std::optional<Elf64_Nhdr> note = readAt<Elf64_Nhdr>(notes, 0)) {
    uint64_t start = alignTo(sizeof(*note) + note->n_namesz, align);
    if (note->n_type == NT_GNU_BUILD_ID &&
        notes.substr(sizeof(*note), note->n_namesz) == StringRef("GNU", 4))
      return toHex(notes.substr(start, note->n_descsz));
    notes = notes.substr(alignTo(start + note->n_descsz, align));
  }
  return std::nullopt;
}

// LLVM's reader of objects would double the size of libQDQ.so.
std::optional<std::string> qdq::readBuildId(const Twine &path) {
  auto buffer = expectedToOptional(readFile(path));
  StringRef file = buffer ? (*buffer)->getBuffer() : "";
  std::optional<Elf64_Ehdr> header = readAt<Elf64_Ehdr>(file, 0);
  for (unsigned i = 0; header && i < header->e_phnum; ++i) {
    auto segment =
        readAt<Elf64_Phdr>(file, header->e_phoff + i * sizeof(Elf64_Phdr));
    if (!segment || segment->p_type != PT_NOTE)
      continue;
    if (auto id = findBuildId(file.substr(segment->p_offset, segment->p_filesz),
                              Align(segment->p_align == 8 ? 8 : 4)))
      return id;
  }
  return std::nullopt;
}
