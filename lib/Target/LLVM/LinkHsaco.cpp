//===- LinkHsaco.cpp - AMDGPU objects to one code object ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Target/LLVM/CodeObject.h"

#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/EndianStream.h"

using namespace llvm;
using namespace qdq;
using ElfFile = object::ELF64LEFile;

/// The header of the section that holds the object's metadata note.
static ElfFile::Elf_Shdr &getNoteSection(std::string &object) {
  auto sections = cantFail(cantFail(ElfFile::create(object)).sections());
  const auto *section = find_if(sections, [](const ElfFile::Elf_Shdr &section) {
    return section.sh_type == ELF::SHT_NOTE;
  });
  return const_cast<ElfFile::Elf_Shdr &>(*section);
}

/// Gives the first object a note that lists every kernel, and drops the others'
/// notes. The linker would keep them side by side, and a loader may read one.
static void mergeMetadata(MutableArrayRef<std::string> objects) {
  auto appendKernels = [](msgpack::DocNode *into, msgpack::DocNode from,
                          msgpack::DocNode key) -> int {
    bool isKernels = key.isString() && key.getString() == "amdhsa.kernels";
    return isKernels ? int(into->getArray().size()) : 0;
  };
  msgpack::Document metadata;
  for (std::string &object : objects) {
    ElfFile::Elf_Shdr &section = getNoteSection(object);
    ElfFile file = cantFail(ElfFile::create(object));
    Error error = Error::success();
    for (const ElfFile::Elf_Note &note : file.notes(section, error))
      metadata.readFromBlob(note.getDescAsStringRef(section.sh_addralign),
                            /*Multi=*/false, appendKernels);
    cantFail(std::move(error));
    if (&object != objects.begin())
      section.sh_flags = section.sh_flags | ELF::SHF_EXCLUDE;
  }
  std::string blob;
  metadata.writeToBlob(blob);

  constexpr char kOwner[] = "AMDGPU";
  std::string &first = objects.front();
  raw_string_ostream os(first);
  auto alignEnd = [&] {
    os.write_zeros(offsetToAlignment(first.size(), Align(4)));
  };
  alignEnd();
  size_t begin = first.size();
  support::endian::write<uint32_t>(
      os, {sizeof(kOwner), uint32_t(blob.size()), ELF::NT_AMDGPU_METADATA},
      endianness::little);
  os.write(kOwner, sizeof(kOwner));
  alignEnd();
  os << blob;
  alignEnd();
  getNoteSection(first).sh_offset = begin;
  getNoteSection(first).sh_size = first.size() - begin;
}

Expected<std::string> qdq::linkHsaco(MutableArrayRef<std::string> objects) {
  mergeMetadata(objects);
  return linkSharedObject(objects, "--no-undefined");
}
