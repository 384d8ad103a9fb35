//===- MemoryInstructions.cpp - Loads, stores and atomics -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Instructions/InstructionSet.h"
#include "emulator/Instructions/Memory/Addressing.h"
#include "emulator/Instructions/Memory/Atomics.h"
#include "emulator/Profile/Profiler.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

namespace qdq::emulator {
namespace {
/// What a load or a store moves for each lane, as its mnemonic says.
struct Format {
  static std::optional<Format> parse(StringRef words);

  unsigned getNumRegisters() const { return divideCeil(size, 4); }

  unsigned size = 0;
  bool isSigned = false;
  /// Whether it uses only half of a register, and which.
  bool isHalf = false;
  bool isHigh = false;
  bool goesToLDS = false;
  /// LDS instructions with two addresses, and the unit of their offsets.
  bool isDouble = false;
  unsigned offsetScale = 1;
  /// The bits of each element, if the load transposes.
  unsigned transposedWidth = 0;
};

class MemoryInstruction final : public Instruction {
public:
  enum class Action { Load, LoadToLDS, Store, Atomic };

  MemoryInstruction(InstructionClass kind, Action action, Addressing addressing)
      : Instruction(kind), action(action), addressing(addressing) {}
  void execute(Wave &wave) const override;

  Action action;
  Addressing addressing;
  Format format;
  Atomic atomic;
  /// One for each address of the instruction.
  SmallVector<uint32_t, 2> extraOffsets = {0};
  /// For each address of a store; or an atomic's two operands.
  unsigned data[2] = {};
  unsigned result = 0;
  unsigned numResults = 0;

private:
  bool count(Wave &wave, const Spaces &spaces) const;
  bool transfer(Wave &wave, const Spaces &spaces, uint32_t extra,
                MemoryAccess &access) const;
  void update(Wave &wave, const Spaces &spaces, MemoryAccess &access) const;
  void writeToLDS(Wave &wave, MemoryAccess &access) const;
  void readRegisters(Wave &wave, unsigned reg, MemoryAccess &access) const;
  void writeRegisters(Wave &wave, unsigned reg,
                      const MemoryAccess &access) const;
};
using Action = MemoryInstruction::Action;
} // namespace

//===----------------------------------------------------------------------===//
// Execution
//===----------------------------------------------------------------------===//

void MemoryInstruction::readRegisters(Wave &wave, unsigned reg,
                                      MemoryAccess &access) const {
  const Row *rows[4];
  for (unsigned word = 0; word < 4; ++word)
    rows[word] = &wave.getVector(reg + word % format.getNumRegisters());
  unsigned shift = format.isHigh ? 16 : 0;
  vectorize([&, shift]() QDQ_INLINE {
    forEachLane(wave.numLanes, [&](size_t lane) {
      for (unsigned word = 0; word < 4; ++word)
        access.data[lane][word] = (*rows[word])[lane] >> shift;
    });
  });
}

void MemoryInstruction::writeRegisters(Wave &wave, unsigned reg,
                                       const MemoryAccess &access) const {
  vectorize([&]() QDQ_INLINE {
    unsigned numLanes = wave.numLanes;
    Row rows[4];
    forEachLane(numLanes, [&](size_t lane) {
      for (unsigned word = 0; word < 4; ++word)
        rows[word][lane] = access.data[lane][word];
    });
    if (format.size < 4) {
      unsigned unused = 32 - 8 * format.size, shift = format.isHigh ? 16 : 0;
      uint32_t mask = format.isSigned ? ~0U : ~0U >> unused;
      uint32_t kept = format.isHalf ? 0xffff0000 >> shift : 0;
      const Row &old = wave.getVector(reg);
      forEachLane(numLanes, [&](size_t lane) {
        uint32_t value =
            static_cast<int32_t>(rows[0][lane] << unused) >> unused;
        rows[0][lane] = ((value & mask) << shift & ~kept) | (old[lane] & kept);
      });
    }
    for (unsigned word = 0; word < format.getNumRegisters(); ++word)
      copyLanes(rows[word].lanes, wave.getExec(), numLanes,
                wave.getVector(reg + word).lanes);
  });
}

/// CDNA4's `ds_read_b64_tr_*`: each 16 lanes load the rows of a matrix with 16
/// columns, in order, and each lane receives one column.
static void transpose(MemoryAccess &access, unsigned width) {
  uint64_t loaded[kMaxLanes];
  for (unsigned lane = 0; lane < kMaxLanes; ++lane)
    loaded[lane] = Make_64(access.data[lane][1], access.data[lane][0]);
  for (unsigned lane = 0; lane < kMaxLanes; ++lane) {
    uint64_t column = 0;
    for (unsigned row = 0; row < 64 / width; ++row) {
      unsigned bit = (16 * row + lane % 16) * width;
      uint64_t element = loaded[(lane & ~15U) + bit / 64] >> bit % 64;
      column |= (element & maskTrailingOnes<uint64_t>(width)) << row * width;
    }
    access.data[lane][0] = Lo_32(column);
    access.data[lane][1] = Hi_32(column);
  }
}

/// Tells the profiler and the wave's counters about this instruction.
bool MemoryInstruction::count(Wave &wave, const Spaces &spaces) const {
  if (wave.profiler && spaces.scratch && kind == InstructionClass::Global)
    wave.profiler->countAsScratch();

  Encoding encoding = addressing.encoding;
  bool isLDS = encoding == Encoding::LDS ||
               (spaces.lds != 0 && (spaces.global | spaces.scratch) == 0);
  // RDNA has another counter for stores, on which no register depends.
  bool countsAsVector = numResults != 0 || wave.processor.isCDNA();
  if ((encoding == Encoding::LDS || encoding == Encoding::Flat) &&
      !wave.issue(Counter::LDS, result, isLDS ? numResults : 0))
    return false;
  return encoding == Encoding::LDS || !countsAsVector ||
         wave.issue(Counter::VectorMemory, result, isLDS ? 0 : numResults);
}

bool MemoryInstruction::transfer(Wave &wave, const Spaces &spaces,
                                 uint32_t extra, MemoryAccess &access) const {
  bool isStore = action == Action::Store;
  if ((access.lanes = spaces.global)) {
    if (!wave.check(isStore ? wave.global.store(access)
                            : wave.global.load(access)))
      return false;
    if (wave.profiler)
      wave.profiler->countGlobal(access, isStore);
  }
  if ((access.lanes = spaces.lds)) {
    if (!wave.check(isStore ? wave.lds.store(access, wave.index)
                            : wave.lds.load(access, wave.index)))
      return false;
    if (isStore)
      wave.trackLDSWrite(Counter::LDS, access);
    if (wave.profiler)
      wave.profiler->countLDS(access, isStore);
  }
  if ((access.lanes = spaces.scratch) &&
      !wave.check(
          wave.scratch.transfer(access, isStore, addressing.isIndexed())))
    return false;

  for (unsigned word = 0; spaces.partial && word < access.size / 4; ++word) {
    MemoryAccess piece;
    piece.size = 4;
    Spaces inRange =
        addressing.resolve(wave, spaces.partial, extra + 4 * word, piece);
    for (unsigned lane : LanesOf{inRange.global})
      piece.data[lane][0] = access.data[lane][word];
    if (!transfer(wave, inRange, extra + 4 * word, piece))
      return false;
    for (unsigned lane : LanesOf{inRange.global})
      access.data[lane][word] = piece.data[lane][0];
  }
  return true;
}

/// Applies an atomic lane by lane, from the lowest.
void MemoryInstruction::update(Wave &wave, const Spaces &spaces,
                               MemoryAccess &access) const {
  if (spaces.scratch)
    return wave.fail("atomics do not work on scratch");
  for (unsigned lane : LanesOf{spaces.global | spaces.lds}) {
    auto getOperand = [&](unsigned reg) {
      return Make_64(access.size == 8 ? wave.getVector(reg + 1)[lane] : 0,
                     wave.getVector(reg)[lane]);
    };
    uint64_t address = access.addresses[lane];
    uint8_t *location = nullptr;
    MaybeFault fault =
        spaces.lds & getLaneBit(lane)
            ? wave.lds.update(address, access.size, wave.index,
                              atomic.kind != Atomic::Kind::CompareSwap,
                              location)
            : wave.global.update(address, access.size, location);
    if (!fault && address % access.size != 0)
      fault = Fault{"the address of an atomic is not aligned to its size"};
    if (fault)
      return wave.fail(Fault{fault->message, lane});

    uint64_t old = 0;
    std::memcpy(&old, location, access.size);
    uint64_t value =
        atomic.apply(old, getOperand(data[0]), getOperand(data[1]));
    std::memcpy(location, &value, access.size);
    std::memcpy(access.data[lane], &old, sizeof(old));
  }
  if (!wave.profiler)
    return;
  access.lanes = spaces.global;
  wave.profiler->countGlobal(access, /*isStore=*/true);
  access.lanes = spaces.lds;
  wave.profiler->countLDS(access, /*isStore=*/true);
}

/// Lanes fill consecutive slots of 4 or 16 bytes, from the address in M0.
void MemoryInstruction::writeToLDS(Wave &wave, MemoryAccess &access) const {
  access.lanes = wave.getExec();
  access.size = std::max(format.size, 4U);
  uint32_t start = (wave.scalars[kM0] & 0x3ffff) + addressing.offset;
  for (unsigned lane : LanesOf{access.lanes}) {
    access.addresses[lane] = uint32_t(start + lane * PowerOf2Ceil(access.size));
    if (format.size < 4)
      access.data[lane][0] &= maskTrailingOnes<uint32_t>(8 * format.size);
  }
  if (!wave.check(wave.lds.store(access, wave.index)))
    return;
  wave.trackLDSWrite(Counter::VectorMemory, access);
  if (wave.profiler)
    wave.profiler->countLDS(access, /*isStore=*/true);
}

void MemoryInstruction::execute(Wave &wave) const {
  MemoryAccess accesses[2];
  LaneMask lanes = wave.getExec();
  if (format.transposedWidth != 0 && lanes != wave.allLanes)
    return wave.fail("a transposing load needs every lane to be active");

  for (size_t i = 0; i < extraOffsets.size(); ++i) {
    MemoryAccess &access = accesses[i];
    access.size = format.size;
    Spaces spaces = addressing.resolve(wave, lanes, extraOffsets[i], access);
    if (i == 0 && !count(wave, spaces))
      return;
    if (action == Action::Store)
      readRegisters(wave, data[i], access);
    else if (spaces.global != lanes && spaces.lds != lanes)
      std::memset(access.data, 0, sizeof(access.data));

    if (action == Action::Atomic)
      update(wave, spaces, access);
    else if (!transfer(wave, spaces, extraOffsets[i], access))
      return;
    if (action == Action::LoadToLDS)
      writeToLDS(wave, access);
    if (format.transposedWidth != 0)
      transpose(access, format.transposedWidth);
  }
  // Only now, since a result may overwrite the address.
  for (size_t i = 0; numResults != 0 && i < extraOffsets.size(); ++i)
    writeRegisters(wave, result + i * format.getNumRegisters(), accesses[i]);
}

//===----------------------------------------------------------------------===//
// Decoding
//===----------------------------------------------------------------------===//

std::optional<Format> Format::parse(StringRef words) {
  Format format;
  bool isTransposed = false;
  for (StringRef word : split(words, '_')) {
    unsigned bits = StringSwitch<unsigned>(word)
                        .Cases({"byte", "ubyte", "sbyte"}, 8)
                        .Cases({"short", "ushort", "sshort"}, 16)
                        .Case("dword", 32)
                        .Default(0);
    if (word.consume_front("dwordx") && !word.getAsInteger(10, bits))
      bits *= 32;
    else if (word.find_first_of("bui") == 0)
      word.drop_front().getAsInteger(10, bits);

    if (bits != 0 && isTransposed) {
      format.transposedWidth = bits;
    } else if (bits != 0) {
      format.size = bits / 8;
      format.isSigned = word[0] == 'i' || word == "sbyte" || word == "sshort";
    } else if (word == "d16") {
      format.isHalf = true;
    } else if (word == "hi") {
      format.isHigh = true;
    } else if (word == "lds") {
      format.goesToLDS = true;
    } else if (word == "tr" && format.size == 8) {
      isTransposed = true;
    } else if (is_contained({"2", "2addr", "2st64", "stride64"}, word)) {
      format.isDouble = true;
      format.offsetScale = word.ends_with("64") ? 64 : 1;
    } else if (!word.empty()) {
      return std::nullopt;
    }
  }
  if (format.size == 0)
    return std::nullopt;
  return format;
}

/// Memory is coherent here, so how it is cached makes no difference.
static void takeCachePolicy(Statement &statement) {
  for (StringRef name :
       {"glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "th", "scope", "nv"})
    statement.take(name);
}

static InstructionPtr decodeScalarLoad(Statement &statement, Format format,
                                       bool isBuffer) {
  takeCachePolicy(statement);
  Operand result = statement.getOperand(0), base = statement.getOperand(1);
  Operand third = statement.getOperand(2);
  ScalarSource variable;
  int64_t fixed = statement.takeInteger("offset").value_or(0);
  if (third.isRegister())
    variable = {third, Type::U32};
  else
    fixed += third.integer;

  InstructionPtr instruction =
      makeInstruction(InstructionClass::ScalarMemory, [=](Wave &wave) {
        uint64_t start = wave.readPair(base.reg);
        uint64_t offset = wave.read(variable) + fixed;
        uint64_t size = format.size, alignment = std::min(format.size, 4U);
        if (isBuffer) {
          uint64_t stride = std::max<uint64_t>(start >> 48 & 0x3fff, 1);
          uint64_t limit = stride * wave.scalars[base.reg + 2];
          start &= maskTrailingOnes<uint64_t>(48);
          size = std::min(size, limit - std::min(limit, offset));
          size = alignDown(size, alignment);
        }
        uint64_t address = alignDown(start + offset, alignment);
        uint32_t words[16] = {};
        if (!wave.issue(Counter::ScalarMemory, result.reg,
                        result.numRegisters) ||
            (size && !wave.check(wave.global.loadScalar(address, size, words))))
          return;
        if (format.isSigned)
          words[0] = SignExtend32(words[0], 8 * format.size);
        std::copy_n(words, result.numRegisters, &wave.scalars[result.reg]);
        if (wave.profiler && size)
          wave.profiler->countScalarLoad(address, size);
      });
  instruction->isLoad = true;
  return instruction;
}

static bool returnsOldValue(Statement &statement, Encoding encoding) {
  if (encoding == Encoding::LDS)
    return statement.getName().contains("_rtn_");
  return statement.takeFlag("glc") || statement.takeFlag("sc0") ||
         statement.take("th").value_or("").contains("RETURN");
}

/// Operands come as `result, address, data, scalars`, of which those that do
/// not apply are left out. Buffer instructions have `data, address, scalars`,
/// where the data doubles as the result.
static InstructionPtr decodeAccess(Statement &statement, Encoding encoding,
                                   Action action, Format format,
                                   Atomic atomic) {
  bool isBuffer = encoding == Encoding::Buffer,
       isLDS = encoding == Encoding::LDS;
  bool isAtomic = action == Action::Atomic;
  bool hasResult = action == Action::Load ||
                   (isAtomic && returnsOldValue(statement, encoding));
  bool hasData = isAtomic || action == Action::Store;
  takeCachePolicy(statement);

  unsigned address = isBuffer ? hasResult || hasData : hasResult;
  unsigned data = isBuffer ? 0 : address + 1;
  unsigned scalars = address + 1 + (hasData && !isBuffer);
  auto instruction = std::make_unique<MemoryInstruction>(
      isLDS                           ? InstructionClass::LDS
      : encoding == Encoding::Scratch ? InstructionClass::Scratch
                                      : InstructionClass::Global,
      action, Addressing(statement, encoding, address, scalars));
  instruction->format = format;
  instruction->atomic = atomic;
  instruction->isGlobalAtomic = isAtomic && !isLDS;
  instruction->isLoad = hasResult && !(isBuffer && isAtomic);
  if (format.isDouble) {
    instruction->extraOffsets.clear();
    for (StringRef name : {"offset0", "offset1"})
      instruction->extraOffsets.push_back(
          statement.takeInteger(name).value_or(0) * format.size *
          format.offsetScale);
  }

  unsigned count = format.getNumRegisters();
  if (hasData) {
    bool hasTwo = isAtomic ? atomic.hasSecondOperand() : format.isDouble;
    unsigned *registers = instruction->data;
    registers[0] = registers[1] =
        statement.getVector(data, hasTwo && !isLDS ? 2 * count : count);
    if (hasTwo)
      registers[1] =
          isLDS ? statement.getVector(data + 1, count) : registers[0] + count;
    // CDNA's `ds_cmpst` has the comparand first.
    if (statement.getName().starts_with("ds_cmpst_"))
      std::swap(registers[0], registers[1]);
  }
  if (hasResult) {
    instruction->numResults = count * instruction->extraOffsets.size();
    instruction->result = isBuffer && isAtomic
                              ? instruction->data[0]
                              : statement.getVector(0, instruction->numResults);
  }
  return instruction;
}

InstructionPtr decodeMemory(Statement &statement) {
  auto [prefix, name] = statement.getName().split('_');
  if (prefix == "s") {
    bool isBuffer = name.consume_front("buffer_");
    std::optional<Format> format =
        name.consume_front("load_") ? Format::parse(name) : std::nullopt;
    return format ? decodeScalarLoad(statement, *format, isBuffer) : nullptr;
  }
  auto encoding = StringSwitch<std::optional<Encoding>>(prefix)
                      .Case("global", Encoding::Global)
                      .Case("scratch", Encoding::Scratch)
                      .Case("flat", Encoding::Flat)
                      .Case("buffer", Encoding::Buffer)
                      .Case("ds", Encoding::LDS)
                      .Default(std::nullopt);
  if (!encoding)
    return nullptr;

  name.consume_front("atomic_");
  if (std::optional<Atomic> atomic = Atomic::parse(name)) {
    Format format;
    format.size = atomic->getSize();
    return decodeAccess(statement, *encoding, Action::Atomic, format, *atomic);
  }
  bool isLoad = name.consume_front("load") || name.consume_front("read");
  if (!isLoad && !name.consume_front("store") && !name.consume_front("write"))
    return nullptr;
  std::optional<Format> format = Format::parse(name);
  if (!format || format->size > MemoryAccess::kMaxSize)
    return nullptr;
  Action action = !isLoad ? Action::Store
                  : format->goesToLDS || statement.takeFlag("lds")
                      ? Action::LoadToLDS
                      : Action::Load;
  return decodeAccess(statement, *encoding, action, *format, {});
}

} // namespace qdq::emulator
