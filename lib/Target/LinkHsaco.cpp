//===- LinkHsaco.cpp - AMDGPU objects to one code object ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Error.h"
#include "Target/CodeObject.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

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

// lld begins by resetting every llvm::cl flag of the process that hosts it. The
// build routes that call through here, with the linker's --wrap.
static thread_local bool isLinking = false;
void resetFlags() asm("__real_" QDQ_RESET_FLAGS_SYMBOL);
void resetFlagsUnlessLinking() asm("__wrap_" QDQ_RESET_FLAGS_SYMBOL);
void resetFlagsUnlessLinking() {
  if (!isLinking)
    resetFlags();
}

static Error runLinker(ArrayRef<std::string> arguments) {
  // lld keeps its state in globals.
  static std::mutex mutex;
  static bool canRun = true;
  std::lock_guard<std::mutex> lock(mutex);
  if (!canRun)
    return makeError("lld cannot run again after an earlier failure");

  std::string messages;
  raw_string_ostream os(messages);
  SmallVector<const char *> argv;
  for (const std::string &argument : arguments)
    argv.push_back(argument.c_str());
  SaveAndRestore keepsFlags(isLinking, true);
  SaveAndRestore keepsThreadCount(parallel::strategy);
  lld::Result result =
      lld::lldMain(argv, os, os, {{lld::Gnu, &lld::elf::link}});
  canRun = result.canRunAgain;
  if (result.retCode != 0)
    return makeError("{0}", StringRef(messages).trim());
  return Error::success();
}

Expected<std::string> qdq::linkHsaco(MutableArrayRef<std::string> objects) {
  mergeMetadata(objects);

  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("qdq", folder))
    return makeError("cannot create a temporary folder: {0}", error.message());
  scope_exit cleanUp([&] { (void)sys::fs::remove_directories(folder); });

  std::string output = (folder + "/kernels.hsaco").str();
  SmallVector<std::string> arguments = {
      "ld.lld", "-shared", "--threads=1", "--no-undefined", "-o", output};
  for (auto [number, object] : enumerate(objects)) {
    arguments.push_back((folder + "/" + Twine(number) + ".o").str());
    if (Error error = writeToOutput(arguments.back(),
                                    [&, &object = object](raw_ostream &os) {
                                      os << object;
                                      return Error::success();
                                    }))
      return error;
  }
  if (Error error = runLinker(arguments))
    return error;

  ErrorOr<std::unique_ptr<MemoryBuffer>> hsaco = MemoryBuffer::getFile(output);
  if (!hsaco)
    return createFileError(output, hsaco.getError());
  return (*hsaco)->getBuffer().str();
}
