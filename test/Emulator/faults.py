# RUN: %python %s
"""Plants each fault that the emulator catches, beside a near miss that it must accept."""

import numpy as np
from wrapping import Plan, assemble, wait_for_all, wave_size

# Two workgroups of two waves. s[4:5] is the input and s[6:7] the output, of a word for each
# thread of a workgroup; s[8:9] is scratch of the same size. v1 is the offset of the thread's word,
# and v2 that of the same lane in the other wave.
STORE = "global_store_dword v1, v0, s[6:7]"
FIRST_WAVE_SKIPS = "v_readfirstlane_b32 s10, v0\n s_cmp_eq_u32 s10, 0\n s_cbranch_scc1 skip"


def make_plan(body: str, chip: str, ending: str) -> Plan:
    lanes = wave_size(chip)
    start = f"""
        s_load_dwordx8 s[4:11], s[0:1], 0
        v_lshlrev_b32 v1, 2, v0
        v_xor_b32 v2, {4 * lanes}, v1
        {wait_for_all(chip)}
    """
    plan = Plan(chip, assemble(chip, {"k": f"{start}{body}\n{ending}"}, lds_bytes=8 * lanes))
    x = plan.add_input(np.arange(2 * lanes, dtype=np.uint32))
    scratch = plan.add_buffer("scratch", 8 * lanes)
    plan.add_launch(
        "k", [2], [2 * lanes], x, plan.add_output(np.uint32, 2 * lanes), scratch, scratch
    )
    return plan


def accept(body: str, chip: str = "gfx942") -> None:
    make_plan(body, chip, STORE).run()


def refuse(body: str, message: str, chip: str = "gfx942", ending: str = STORE) -> None:
    make_plan(body, chip, ending).expect_error(message, "--instruction-limit=10000")


def test_bounds() -> None:
    refuse(
        "global_load_dword v3, v1, s[4:5] offset:1",
        "kernel 'k', workgroup (0, 0, 0), wave 1, lane 63, "
        "`global_load_dword v3, v1, s[4:5] offset:1` at +0x18: "
        "out of bounds: reads 4 bytes at offset 509 of input 'x0', which has 512 bytes",
    )
    refuse(STORE + " offset:-4", "wave 0, lane 0...writes 4 bytes at offset -4 of output 'y0'")
    refuse(
        "v_lshl_add_u32 v3, s2, 3, v1\n global_store_dword v3, v0, s[8:9]",
        "workgroup (1, 0, 0), wave 1, lane 62...offset 512 of scratch buffer 1",
    )
    refuse("v_mov_b64 v[4:5], 0\n flat_load_dword v3, v[4:5]", "address 0x0, which is in no buffer")
    refuse("s_load_dword s10, s[4:5], 512", "out of bounds: reads 4 bytes at offset 512")
    refuse("global_store_dword v1, v0, s[4:5]", "writes to input 'x0', which is read-only")
    refuse("ds_write_b32 v1, v0 offset:4", "lane 63...offset 512 of LDS, which has 512 bytes")
    refuse("scratch_store_dword off, v0, off", "offset 0 of scratch, which has 0 bytes")
    refuse("global_atomic_add v1, v0, s[8:9] offset:512", "out of bounds: updates 4 bytes")
    past_end = "global_load_dword v3, v1, s[4:5] offset:1"
    accept(f"v_cmpx_gt_u32 vcc, 127, v0\n {past_end}\n s_mov_b64 exec, -1")


def test_unwritten_memory() -> None:
    load = "global_load_dword v3, v1, s[8:9]"
    refuse(load, "lane 0...reads byte 0 of scratch buffer 1, which nothing wrote")
    refuse(f"global_store_short v1, v0, s[8:9]\n {load}", "reads byte 2 of scratch buffer 1")
    accept(f"global_store_dword v1, v0, s[8:9]\n {load}")
    refuse("global_atomic_add v1, v0, s[8:9]", "which nothing wrote")
    refuse("global_store_byte v1, v0, s[6:7]", "nothing wrote byte 1 of output 'y0'", ending="")
    refuse("ds_read_b32 v3, v1", "reads LDS byte 0, which nothing wrote")
    refuse(
        "s_cmp_eq_u32 s2, 1\n s_cbranch_scc1 skip\n ds_write_b32 v1, v0\n skip: ds_read_b32 v3, v1",
        "workgroup (1, 0, 0)...which nothing wrote",
    )


def test_lds_races() -> None:
    write, read = "ds_write_b32 v1, v0\n", "ds_read_b32 v3, v2\n"
    barrier, rewrite = "s_waitcnt lgkmcnt(0)\n s_barrier\n", "ds_write_b32 v1, v2\n"
    accept(write + barrier + read + barrier + rewrite)
    accept(write + "ds_read_b32 v3, v1")
    refuse(
        f"{write} {FIRST_WAVE_SKIPS}\n {read} skip:", "wave 1, lane 0...wave 0 writes...LDS race"
    )
    refuse(write + barrier + read + rewrite, "reads LDS byte 0, which wave 0 writes...LDS race")
    refuse(write + barrier + rewrite + read, "writes LDS byte 256, which wave 0 reads...LDS race")
    refuse(write + "s_barrier\n" + read, "no barrier after the write completes: an LDS race")
    shared = "v_and_b32 v3, 255, v1\n"
    refuse(shared + "ds_write_b32 v3, v0", "writes LDS byte 0, which wave 0 writes")
    accept(shared + "ds_write_b32 v3, v3")
    add = write + barrier + shared + "ds_add_u32 v3, v0\n"
    accept(add + barrier + read)
    refuse(add + "ds_read_b32 v4, v3", "LDS race")


def test_missing_waits() -> None:
    loads = "global_load_dword v3, v1, s[4:5]\n global_load_dword v4, v1, s[4:5]\n"
    accept(loads + "s_waitcnt vmcnt(1)\n v_mov_b32 v5, v3")
    refuse(
        loads + "s_waitcnt vmcnt(1)\n v_mov_b32 v5, v4",
        "lane 0, `v_mov_b32_e32 v5, v4`...uses v4 before an s_waitcnt for `global_load_dword v4,",
    )
    refuse(loads + "s_waitcnt lgkmcnt(0)\n v_mov_b32 v3, 0", "uses v3 before an s_waitcnt")
    accept(loads + "global_load_dword v4, v2, s[4:5]")
    refuse(loads + "ds_swizzle_b32 v4, v0", "uses v4 before an s_waitcnt")
    # CDNA counts stores with loads, and RDNA does not.
    after_store = f"{loads} {STORE}\n s_waitcnt vmcnt(1)\n v_mov_b32 v5, v4"
    accept(after_store)
    refuse(after_store, "uses v4 before an s_waitcnt", "gfx1100")
    refuse(loads + "s_wait_dscnt 0\n v_mov_b32 v5, v3", "uses v3 before an s_waitcnt", "gfx1201")
    accept(loads + "s_wait_loadcnt_dscnt 0x100\n v_mov_b32 v5, v3", "gfx1201")
    # Scalar loads return in any order.
    scalars = "s_load_dword s12, s[4:5], 0\n s_load_dword s13, s[4:5], 4\n"
    refuse(scalars + "s_waitcnt lgkmcnt(1)\n s_mov_b32 s14, s12", "uses s12 before an s_waitcnt")
    direct = "v_readfirstlane_b32 s12, v1\n s_mov_b32 m0, s12\n global_load_lds_dword v1, s[4:5]\n"
    refuse(direct + "ds_read_b32 v3, v1", "a load from global memory has yet to write")
    accept(direct + "s_waitcnt vmcnt(0)\n ds_read_b32 v3, v1")


def test_descriptors() -> None:
    load = "s_mov_b64 s[12:13], s[4:5]\n s_mov_b32 s14, 256\n s_mov_b32 s15, {:#x}\n"
    load += "buffer_load_dword v3, v1, s[12:15], 0 offen"
    accept(load.format(0x31027000), "gfx1030")
    refuse(load.format(0x30027000), "RDNA2 needs RESOURCE_LEVEL to be 1", "gfx1030")
    # CDNA1 gives a wave as many accumulation registers as others, which is 96 here.
    accept("v_accvgpr_write_b32 a95, v0", "gfx908")
    refuse("v_accvgpr_write_b32 a96, v0", "a96, which the kernel descriptor does not", "gfx908")


def test_hangs() -> None:
    refuse(
        "again: s_nop 0\n s_branch again", "`s_branch 65534`...runaway loop...10000 instructions"
    )
    refuse(
        f"{FIRST_WAVE_SKIPS}\n again: s_branch again\n skip: s_barrier",
        "wave 1, `s_branch...barrier deadlock: wave 0 waits for this one",
    )
    unsignaled = f"{FIRST_WAVE_SKIPS}\n s_barrier_signal -1\n skip: s_barrier_wait -1"
    refuse(unsignaled, "wave 0, `s_barrier_wait...barrier deadlock", "gfx1201")
    accept("s_barrier_signal -1\n s_barrier_wait -1", "gfx1201")
    accept(f"{FIRST_WAVE_SKIPS}\n s_barrier\n skip:")


def test_what_cannot_run() -> None:
    refuse("v_cubeid_f32 v3, v0, v1, v2", "`v_cubeid_f32...unsupported instruction")
    refuse("v_mfma_f32_16x16x4_f32 v[4:7], v0, v1, 0 blgp:1", "'blgp' is not implemented")
    refuse("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1", "only rounding to nearest even")
    refuse(".long 0xffffffff", "the chip has no such encoding")
    refuse("s_trap 2", "the kernel traps")
    refuse("s_setpc_b64 s[4:5]", "an address that holds no instruction")
    refuse("v_mov_b32 v96, 0", "uses v96, which the kernel descriptor does not allocate")
    refuse("v_accvgpr_write_b32 a0, 0", "uses a0, which the kernel descriptor does not allocate")
    wmma = "v_wmma_i32_16x16x16_iu4 v[8:15], v[0:1], v[0:1], 0"
    refuse(wmma, "lane 16...WMMA needs lanes 16 to 31 to repeat lanes 0 to 15", "gfx1100")


test_bounds()
test_unwritten_memory()
test_lds_races()
test_missing_waits()
test_descriptors()
test_hangs()
test_what_cannot_run()
