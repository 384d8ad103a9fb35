//===- CodeObject.cpp - A loaded hsaco and its kernels --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The formats are those of LLVM's "User Guide for AMDGPU Backend".

#include "emulator/Machine/CodeObject.h"

#include "Support/Error.h"
#include "emulator/Instructions/InstructionSet.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELFObjectFile.h"

using namespace llvm;
using namespace llvm::amdhsa;

namespace qdq::emulator {

constexpr uint64_t kMaxImageBytes = uint64_t(1) << 30;

/// Builds a CodeObject, one step for each part of the ELF file.
class Loader {
public:
  Loader(const object::ELF64LEObjectFile &file, const Processor &processor,
         CodeObject &result)
      : file(file), elf(file.getELFFile()), processor(processor),
        result(result) {}

  Error load(GlobalMemory &memory);

private:
  Error checkHeader() const;
  Error mapSegments(GlobalMemory &memory);
  Error relocate();
  Error readSymbols();
  Error addKernel(StringRef name, uint64_t descriptorOffset);
  Error decodeKernels();
  Error readMetadata();

  bool isInImage(uint64_t offset, uint64_t size) const {
    return offset <= result.image.size() &&
           size <= result.image.size() - offset;
  }

  const object::ELF64LEObjectFile &file;
  const object::ELF64LEFile &elf;
  const Processor &processor;
  CodeObject &result;
  /// The device address of the image.
  uint64_t base = 0;
  /// The executable segments' span within the image.
  uint64_t textBegin = UINT64_MAX, textEnd = 0;
  /// Where functions begin, from `textBegin`.
  std::vector<uint64_t> entries;
};

Error Loader::checkHeader() const {
  const auto &header = elf.getHeader();
  if (header.e_machine != ELF::EM_AMDGPU ||
      header.e_ident[ELF::EI_OSABI] != ELF::ELFOSABI_AMDGPU_HSA)
    return makeError("expected an ELF file for amdgcn-amd-amdhsa");
  if (header.e_type != ELF::ET_DYN)
    return makeError("expected a linked file; link it with `ld.lld -shared`");
  unsigned machine = header.e_flags & ELF::EF_AMDGPU_MACH;
  if (machine != processor.elfMachine)
    return makeError("it is for {0}, but the device is {1}",
                     Processor::getName(machine), processor.name);
  return Error::success();
}

Error Loader::mapSegments(GlobalMemory &memory) {
  auto segments = elf.program_headers();
  if (!segments)
    return segments.takeError();
  for (const auto &segment : *segments) {
    if (segment.p_type != ELF::PT_LOAD)
      continue;
    Expected<ArrayRef<uint8_t>> bytes = elf.getSegmentContents(segment);
    if (!bytes)
      return bytes.takeError();
    uint64_t begin = segment.p_vaddr, size = segment.p_memsz;
    if (begin > kMaxImageBytes || size > kMaxImageBytes || bytes->size() > size)
      return makeError("a segment has an impossible address or size");
    result.image.resize(std::max<uint64_t>(result.image.size(), begin + size));
    copy(*bytes, result.image.begin() + begin);
    if (segment.p_flags & ELF::PF_X) {
      textBegin = std::min(textBegin, begin);
      textEnd = std::max(textEnd, begin + bytes->size());
    }
  }
  Region region;
  region.size = result.image.size();
  region.bytes = result.image.data();
  region.isInternal = true;
  region.name = "the code object";
  return memory.add(std::move(region)).moveInto(base);
}

Error Loader::relocate() {
  auto sections = elf.sections();
  if (!sections)
    return sections.takeError();
  for (const auto &section : *sections) {
    if (section.sh_type != ELF::SHT_RELA ||
        !(section.sh_flags & ELF::SHF_ALLOC))
      continue;
    auto relocations = elf.relas(section);
    if (!relocations)
      return relocations.takeError();
    auto symbols = elf.getSection(section.sh_link);
    if (!symbols)
      return symbols.takeError();
    for (const auto &relocation : *relocations) {
      uint32_t type = relocation.getType(/*isMips64EL=*/false);
      if ((type != ELF::R_AMDGPU_RELATIVE64 && type != ELF::R_AMDGPU_ABS64) ||
          !isInImage(relocation.r_offset, 8))
        return makeError("cannot apply a relocation of type {0}",
                         elf.getRelocationTypeName(type));
      auto symbol = elf.getRelocationSymbol(relocation, *symbols);
      if (!symbol)
        return symbol.takeError();
      support::endian::write64le(&result.image[relocation.r_offset],
                                 base + relocation.r_addend +
                                     (*symbol ? (*symbol)->getValue() : 0));
    }
  }
  return Error::success();
}

Error Loader::addKernel(StringRef name, uint64_t descriptorOffset) {
  Kernel &kernel = result.kernels[name];
  kernel.name = name.str();
  kernel_descriptor_t &descriptor = kernel.descriptor;
  if (!isInImage(descriptorOffset, sizeof(descriptor)))
    return makeError("the descriptor of '{0}' is outside the file", name);
  std::memcpy(&descriptor, &result.image[descriptorOffset], sizeof(descriptor));

  uint64_t entry = descriptorOffset + descriptor.kernel_code_entry_byte_offset;
  if (entry < textBegin || entry >= textEnd || entry % 256 != 0)
    return makeError("the entry of '{0}' is not 256-byte aligned code", name);
  entries.push_back(entry - textBegin);
  kernel.entry = base + entry;

  if (!processor.isCDNA() && (descriptor.kernel_code_properties &
                              KERNEL_CODE_PROPERTY_ENABLE_WAVEFRONT_SIZE32))
    kernel.numLanes = 32;
  bool hasTwoFiles = processor.generation == Generation::CDNA1;
  bool sharesFile = processor.isCDNA() && !hasTwoFiles;
  unsigned granule = sharesFile || kernel.numLanes == 32 ? 8 : 4;
  unsigned total =
      granule *
      (1 + AMDHSA_BITS_GET(descriptor.compute_pgm_rsrc1,
                           COMPUTE_PGM_RSRC1_GRANULATED_WORKITEM_VGPR_COUNT));
  kernel.numVectorRegisters = kernel.usedVectorRegisters = total;
  if (hasTwoFiles) {
    kernel.numAccumulators = total;
  } else if (sharesFile) {
    unsigned split =
        4 * (1 + AMDHSA_BITS_GET(descriptor.compute_pgm_rsrc3,
                                 COMPUTE_PGM_RSRC3_GFX90A_ACCUM_OFFSET));
    kernel.numVectorRegisters = std::min(split, total);
    kernel.numAccumulators = total - kernel.numVectorRegisters;
  }
  return Error::success();
}

Error Loader::readSymbols() {
  for (object::ELFSymbolRef symbol : file.getDynamicSymbolIterators()) {
    Expected<StringRef> name = symbol.getName();
    if (!name)
      return name.takeError();
    auto entry = file.getSymbol(symbol.getRawDataRefImpl());
    if (!entry)
      return entry.takeError();
    if ((*entry)->isUndefined())
      return makeError("the symbol '{0}' is undefined", *name);
    if (name->consume_back(".kd"))
      if (Error error = addKernel(*name, (*entry)->st_value))
        return error;
  }
  sort(entries);
  return Error::success();
}

Error Loader::decodeKernels() {
  for (Kernel &kernel : make_second_range(result.kernels)) {
    auto [slot, isNew] = result.programs.try_emplace(kernel.numLanes);
    DecodedText &program = slot->second;
    if (isNew)
      if (Error error =
              DecodedText::decode(
                  ArrayRef(result.image).slice(textBegin, textEnd - textBegin),
                  base + textBegin, entries, processor, kernel.numLanes,
                  decodeInstruction)
                  .moveInto(program))
        return error;
    kernel.program = &program;

    auto isAtomic = [](const Instruction *instruction) {
      return instruction && instruction->isGlobalAtomic;
    };
    auto isCall = [](const Instruction *instruction) {
      return instruction &&
             StringRef(instruction->text).starts_with("s_swappc");
    };
    uint64_t begin = kernel.entry - base - textBegin;
    auto next = upper_bound(entries, begin);
    ArrayRef<const Instruction *> body = program.getSlots();
    if (next != entries.end())
      body = body.take_front(*next / 4);
    body = body.drop_front(begin / 4);
    kernel.hasGlobalAtomics =
        any_of(any_of(body, isCall) ? program.getSlots() : body, isAtomic);
  }
  return Error::success();
}

// Metadata is read leniently: a field of the wrong kind counts as absent.

static msgpack::DocNode getField(msgpack::DocNode node, StringRef key) {
  if (node.isEmpty() || !node.isMap())
    return {};
  auto found = node.getMap().find(key);
  return found == node.getMap().end() ? msgpack::DocNode() : found->second;
}

static uint32_t getInteger(msgpack::DocNode node, uint32_t fallback = 0) {
  return !node.isEmpty() && node.getKind() == msgpack::Type::UInt
             ? node.getUInt()
             : fallback;
}

static StringRef getText(msgpack::DocNode node) {
  return !node.isEmpty() && node.isString() ? node.getString() : "";
}

static std::vector<msgpack::DocNode> getElements(msgpack::DocNode node) {
  if (node.isEmpty() || !node.isArray())
    return {};
  return {node.getArray().begin(), node.getArray().end()};
}

static void applyMetadata(msgpack::DocNode node, Kernel &kernel) {
  auto get = [&](StringRef key, uint32_t fallback = 0) {
    return getInteger(getField(node, key), fallback);
  };
  kernel.maxBlockSize = std::min(kernel.maxBlockSize,
                                 get(".max_flat_workgroup_size", UINT32_MAX));
  kernel.usedScalarRegisters = get(".sgpr_count");
  kernel.usedVectorRegisters = get(".vgpr_count", kernel.usedVectorRegisters);
  kernel.spilledRegisters = get(".sgpr_spill_count") + get(".vgpr_spill_count");
  auto block = getElements(getField(node, ".reqd_workgroup_size"));
  if (block.size() == 3)
    kernel.requiredBlock = {getInteger(block[0]), getInteger(block[1]),
                            getInteger(block[2])};

  for (msgpack::DocNode argument : getElements(getField(node, ".args"))) {
    StringRef kind = getText(getField(argument, ".value_kind"));
    uint32_t offset = getInteger(getField(argument, ".offset"));
    uint32_t size = getInteger(getField(argument, ".size"));
    if (kind.starts_with("hidden_"))
      kernel.hiddenArguments.push_back({kind.str(), offset, size});
    else
      kernel.explicitArgumentBytes =
          std::max(kernel.explicitArgumentBytes.value_or(0), offset + size);
  }
}

Error Loader::readMetadata() {
  SmallVector<StringRef> blobs;
  for (const auto &segment : cantFail(elf.program_headers())) {
    if (segment.p_type != ELF::PT_NOTE)
      continue;
    Error error = Error::success();
    for (auto note : elf.notes(segment, error))
      if (note.getType() == ELF::NT_AMDGPU_METADATA)
        blobs.push_back(note.getDescAsStringRef(4));
    if (error)
      return error;
  }
  for (StringRef blob : blobs) {
    msgpack::Document document;
    if (!document.readFromBlob(blob, /*Multi=*/false))
      return makeError("its metadata is damaged");
    for (msgpack::DocNode node :
         getElements(getField(document.getRoot(), "amdhsa.kernels"))) {
      StringRef symbol = getText(getField(node, ".symbol"));
      symbol.consume_back(".kd");
      auto found = result.kernels.find(symbol);
      if (found != result.kernels.end())
        applyMetadata(node, found->second);
    }
  }
  return Error::success();
}

Error Loader::load(GlobalMemory &memory) {
  if (Error error = checkHeader())
    return error;
  if (Error error = mapSegments(memory))
    return error;
  for (auto step : {&Loader::readSymbols, &Loader::relocate,
                    &Loader::decodeKernels, &Loader::readMetadata})
    if (Error error = (this->*step)())
      return joinErrors(std::move(error), memory.release(base));
  return Error::success();
}

Expected<std::unique_ptr<CodeObject>>
CodeObject::load(ArrayRef<uint8_t> hsaco, const Processor &processor,
                 GlobalMemory &memory) {
  // The ELF reader needs aligned bytes.
  std::vector<uint8_t> bytes = hsaco.vec();
  if (!toStringRef(bytes).starts_with("\177ELF\2\1"))
    return makeError("expected a 64-bit little-endian ELF file");
  auto file = object::ELF64LEObjectFile::create(
      MemoryBufferRef(toStringRef(bytes), "hsaco"));
  if (!file)
    return file.takeError();
  auto result = std::make_unique<CodeObject>();
  if (Error error = Loader(*file, processor, *result).load(memory))
    return error;
  return result;
}

} // namespace qdq::emulator
