//===- Control.cpp - Branches, waits, barriers and modes ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Instructions/InstructionSet.h"
#include "emulator/Instructions/Wave.h"

#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

namespace qdq::emulator {

static InstructionPtr decodeBranch(Statement &statement) {
  StringRef name = statement.getName();
  if (name == "s_branch")
    name = "always";
  else if (!name.consume_front("s_cbranch_"))
    return nullptr;
  using Condition = bool (*)(const Wave &);
  auto isTaken =
      StringSwitch<Condition>(name)
          .Case("always", [](const Wave &) { return true; })
          .Case("scc0", [](const Wave &w) { return w.scalars[kSCC] == 0; })
          .Case("scc1", [](const Wave &w) { return w.scalars[kSCC] != 0; })
          .Case("vccz", [](const Wave &w) { return w.readMask(kVCC) == 0; })
          .Case("vccnz", [](const Wave &w) { return w.readMask(kVCC) != 0; })
          .Case("execz", [](const Wave &w) { return w.getExec() == 0; })
          .Case("execnz", [](const Wave &w) { return w.getExec() != 0; })
          .Default(nullptr);
  if (!isTaken)
    return nullptr;
  int32_t offset = 4 * static_cast<int16_t>(statement.getImmediate());
  InstructionPtr branch =
      makeInstruction(InstructionClass::Branch, [=](Wave &wave) {
        if (isTaken(wave))
          wave.pc += offset;
      });
  branch->branchOffset = offset;
  if (name.starts_with("vcc"))
    branch->registers.push_back(kVCC);
  return branch;
}

static InstructionPtr decodeJump(Statement &statement) {
  StringRef name = statement.getName();
  bool links = name == "s_getpc_b64" || name == "s_swappc_b64";
  bool jumps = name == "s_setpc_b64" || name == "s_swappc_b64";
  if (!links && !jumps)
    return nullptr;
  unsigned link = links ? statement.getOperand(0).reg : unsigned(kDiscard);
  ScalarSource target;
  if (jumps)
    target = {statement.getOperand(links), Type::U64};
  return makeInstruction(
      jumps ? InstructionClass::Branch : InstructionClass::Scalar,
      [=](Wave &wave) {
        uint64_t next = jumps ? wave.read(target) : wave.pc;
        wave.write(link, std::exchange(wave.pc, next), /*isPair=*/true);
      });
}

static InstructionPtr decodeWait(Statement &statement) {
  // How many may remain outstanding, for each counter.
  std::optional<int64_t> vector, lds, scalar;
  StringRef name = statement.getName();
  unsigned immediate = statement.getImmediate();
  if (name == "s_waitcnt") {
    vector = statement.takeInteger("vmcnt");
    lds = scalar = statement.takeInteger("lgkmcnt");
    statement.take("expcnt");
  } else if (name == "s_waitcnt_vmcnt" || name == "s_waitcnt_lgkmcnt") {
    if (statement.getOperand(0).isRegister())
      statement.reject("a count in a register is not implemented");
    if (name == "s_waitcnt_vmcnt")
      vector = immediate;
    else
      lds = scalar = immediate;
  } else if (name == "s_wait_loadcnt") {
    vector = immediate;
  } else if (name == "s_wait_dscnt") {
    lds = immediate;
  } else if (name == "s_wait_kmcnt") {
    scalar = immediate;
  } else if (name == "s_wait_loadcnt_dscnt") {
    vector = immediate >> 8 & 0x3f;
    lds = immediate & 0x3f;
  } else if (name == "s_wait_storecnt_dscnt") {
    lds = immediate & 0x3f;
  } else if (name == "s_wait_idle") {
    vector = lds = scalar = 0;
  } else {
    return nullptr;
  }
  return makeInstruction(InstructionClass::Wait, [=](Wave &wave) {
    wave.wait(Counter::VectorMemory, vector.value_or(UINT32_MAX));
    wave.wait(Counter::LDS, lds.value_or(UINT32_MAX));
    wave.wait(Counter::ScalarMemory, scalar.value_or(UINT32_MAX));
  });
}

static InstructionPtr decodeBarrier(Statement &statement) {
  StringRef name = statement.getName();
  bool signals = name == "s_barrier" || name == "s_barrier_signal";
  bool waits = name == "s_barrier" || name == "s_barrier_wait";
  if (!signals && !waits)
    return nullptr;
  if (signals != waits &&
      static_cast<int16_t>(statement.getOperand(0).integer) != -1)
    statement.reject("only the workgroup's barrier is implemented");
  return makeInstruction(InstructionClass::Wait, [=](Wave &wave) {
    wave.hasSignaled |= signals;
    if (waits)
      wave.state = Wave::State::AtBarrier;
  });
}

static InstructionPtr decodeMode(Statement &statement) {
  StringRef name = statement.getName();
  unsigned immediate = statement.getImmediate();
  unsigned shift = name == "s_denorm_mode" ? 4 : 0;
  uint32_t mask = 0xf << shift;
  if (name == "s_getreg_b32" || name.starts_with("s_setreg_")) {
    constexpr unsigned kModeRegister = 1;
    // RDNA2 sets the base of its scratch here. Each wave has its own, at 0.
    StringRef which = statement.take("hwreg").value_or("");
    if (name != "s_getreg_b32" && which.starts_with("HW_REG_FLAT_SCR_"))
      return makeInstruction(InstructionClass::Scalar, [](Wave &) {});
    if ((immediate & 0x3f) != kModeRegister)
      statement.reject("of the hardware registers only MODE is implemented");
    shift = immediate >> 6 & 0x1f;
    mask = maskTrailingOnes<uint32_t>((immediate >> 11) + 1) << shift;
  } else if (name != "s_denorm_mode" && name != "s_round_mode") {
    return nullptr;
  }

  Operand operand = statement.getOperand(0);
  if (name == "s_getreg_b32")
    return makeInstruction(InstructionClass::Scalar, [=](Wave &wave) {
      wave.scalars[operand.reg] = (wave.getMode() & mask) >> shift;
    });
  ScalarSource value(operand, Type::U32);
  return makeInstruction(InstructionClass::Scalar, [=](Wave &wave) {
    wave.setMode((wave.getMode() & ~mask) | (wave.read(value) << shift & mask));
  });
}

/// CDNA indexes vector registers through a mode; RDNA has `v_movrel*`.
static InstructionPtr decodeIndexMode(Statement &statement) {
  if (statement.getName() == "s_set_gpr_idx_off")
    return makeInstruction(InstructionClass::Scalar,
                           [](Wave &wave) { wave.indexedOperands = 0; });
  bool turnsOn = statement.getName() == "s_set_gpr_idx_on";
  if (!turnsOn && statement.getName() != "s_set_gpr_idx_idx")
    return nullptr;
  statement.take("gpr_idx");
  ScalarSource index(statement.getOperand(0), Type::U32);
  unsigned operands = statement.getImmediate() >> 8 & 0xf;
  return makeInstruction(InstructionClass::Scalar, [=](Wave &wave) {
    if (turnsOn)
      wave.indexedOperands = operands;
    wave.scalars[kM0] = wave.indexedOperands << 12 | (wave.read(index) & 0xff);
  });
}

/// These steer scheduling, caches and pipeline hazards, or wait for stores and
/// exports. None changes a value where memory is coherent and time is absent.
static bool isHint(Statement &statement) {
  static constexpr StringLiteral kHints[] = {"s_clause",
                                             "s_dcache_inv",
                                             "s_delay_alu",
                                             "s_gl1_inv",
                                             "s_icache_inv",
                                             "s_inst_prefetch",
                                             "s_nop",
                                             "s_prefetch_data",
                                             "s_prefetch_inst",
                                             "s_prefetch_inst_pc_rel",
                                             "s_buffer_prefetch_data",
                                             "s_setprio",
                                             "s_set_inst_prefetch_distance",
                                             "s_sleep",
                                             "s_version",
                                             "s_wait_alu",
                                             "s_wait_bvhcnt",
                                             "s_wait_expcnt",
                                             "s_wait_samplecnt",
                                             "s_wait_storecnt",
                                             "s_waitcnt_depctr",
                                             "s_waitcnt_expcnt",
                                             "s_waitcnt_vscnt",
                                             "v_nop",
                                             "global_wb",
                                             "global_wbinv",
                                             "buffer_gl0_inv",
                                             "buffer_gl1_inv"};
  if (statement.getName() == "s_sendmsg")
    return statement.take("sendmsg") == "MSG_DEALLOC_VGPRS";
  return is_contained(kHints, statement.getName());
}

/// Cache operations that count as vector memory instructions.
static bool isCountedCacheOperation(StringRef name) {
  return is_contained({"buffer_inv", "buffer_invl2", "buffer_wbl2",
                       "buffer_wbinvl1", "buffer_wbinvl1_vol", "global_inv"},
                      name);
}

InstructionPtr decodeControl(Statement &statement) {
  for (auto *decode : {decodeBranch, decodeJump, decodeWait, decodeBarrier,
                       decodeMode, decodeIndexMode})
    if (InstructionPtr instruction = decode(statement))
      return instruction;

  StringRef name = statement.getName();
  if (name == "s_endpgm")
    return makeInstruction(InstructionClass::Branch,
                           [](Wave &wave) { wave.state = Wave::State::Ended; });
  if (name == "s_trap" || name == "s_code_end")
    return makeInstruction(InstructionClass::Branch,
                           [](Wave &wave) { wave.fail("the kernel traps"); });
  if (isCountedCacheOperation(name)) {
    statement.ignoreModifiers();
    return makeInstruction(InstructionClass::Wait, [](Wave &wave) {
      wave.issue(Counter::VectorMemory);
    });
  }
  if (isHint(statement)) {
    statement.ignoreModifiers();
    return makeInstruction(InstructionClass::Wait, [](Wave &) {});
  }
  return nullptr;
}

} // namespace qdq::emulator
