//===- Isolation.cpp - Keeps HIP's LLVM apart from ours -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// RTLD_DEEPBIND makes a library search its own dependencies before the process.
// One of those is the C library, so it would also miss a preloaded allocator,
// such as jemalloc, and pass that allocator's memory to the wrong `free`.

#include "runtime/Devices/Hip/Isolation.h"

#include <cstddef>
#include <dlfcn.h>
#include <elf.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

static constexpr int kPlain = RTLD_NOW | RTLD_LOCAL;

/// The object that provides `malloc` in the scope of `handle`.
static const link_map *findAllocator(void *handle, Dl_info &info) {
  void *object = nullptr;
  dladdr1(dlsym(handle, "malloc"), &info, &object, RTLD_DL_LINKMAP);
  return static_cast<const link_map *>(object);
}

/// An ELF library with no code, which links `first` and then `second`.
static std::string buildLinkingLibrary(const std::string &first,
                                       const std::string &second,
                                       Elf64_Half machine) {
  struct Image {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Dyn dynamic[5];
    Elf64_Sym nullSymbol;
  };
  std::string names = '\0' + first + '\0' + second + '\0';
  size_t size = sizeof(Image) + names.size(), at = offsetof(Image, dynamic);

  Image image = {};
  image.header = {
      {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      ET_DYN,
      machine,
      EV_CURRENT};
  image.header.e_phoff = offsetof(Image, segments);
  image.header.e_phentsize = sizeof(Elf64_Phdr);
  image.header.e_phnum = std::size(image.segments);
  image.segments[0] = {PT_LOAD, PF_R | PF_W, 0, 0, 0, size, size};
  image.segments[0].p_align = getpagesize();
  image.segments[1] = {PT_DYNAMIC, PF_R | PF_W, at, at};
  image.segments[1].p_filesz = sizeof(image.dynamic);
  image.segments[2] = {PT_GNU_STACK, PF_R | PF_W};
  image.dynamic[0] = {DT_NEEDED, {1}};
  image.dynamic[1] = {DT_NEEDED, {first.size() + 2}};
  image.dynamic[2] = {DT_STRTAB, {sizeof(Image)}};
  image.dynamic[3] = {DT_SYMTAB, {offsetof(Image, nullSymbol)}};
  return std::string(reinterpret_cast<char *>(&image), sizeof(image)) + names;
}

/// Opens `path` with deep binding, but with `allocator` first in the search.
static void *openAfter(const Dl_info &allocator, const std::string &path) {
  const auto *header = static_cast<const Elf64_Ehdr *>(allocator.dli_fbase);
  std::string image =
      buildLinkingLibrary(allocator.dli_fname, path, header->e_machine);
  int file = memfd_create("qdq-hip", MFD_CLOEXEC);
  // If this fails, so does dlopen, which leaves the message.
  [[maybe_unused]] ssize_t written = write(file, image.data(), image.size());
  void *handle = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(),
                        kPlain | RTLD_DEEPBIND);
  // The name now stands for this library, so no other file may get the number.
  if (!handle)
    close(file);
  return handle;
}

void *qdq::hip::openIsolated(const std::string &path) {
  void *process = dlopen(nullptr, kPlain);
  bool exportsLLVM = dlsym(process, "LLVMGetErrorTypeId");
  // A sanitizer ends a process that asks for deep binding.
  if (!exportsLLVM || dlsym(process, "__sanitizer_set_report_path"))
    return dlopen(path.c_str(), kPlain);

  Dl_info info;
  const link_map *standard = findAllocator(dlopen(LIBC_SO, kPlain), info);
  const link_map *allocator = findAllocator(process, info);
  if (allocator == standard)
    return dlopen(path.c_str(), kPlain | RTLD_DEEPBIND);
  // No library can link an allocator that is part of the program itself.
  bool isInProgram = !*allocator->l_name;
  return isInProgram ? dlopen(path.c_str(), kPlain) : openAfter(info, path);
}
