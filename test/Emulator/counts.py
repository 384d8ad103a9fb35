# RUN: %python %s | FileCheck %s
"""Profiles kernels whose counts are known from their text."""

import json

import numpy as np
from wrapping import Json, Plan, assemble

# Each workgroup reads the whole input in each of its 10 trips, and writes its own 256 bytes.
LOOP = """
    s_load_dwordx4 s[4:7], s[0:1], 0
    v_lshlrev_b32 v1, 3, v0
    s_mov_b32 s8, 10
    s_waitcnt lgkmcnt(0)
  again:
    global_load_dwordx2 v[2:3], v1, s[4:5]
    s_waitcnt vmcnt(0)
    v_mfma_i32_16x16x32_i8 v[4:7], v[2:3], v[2:3], 0
    s_sub_u32 s8, s8, 1
    s_cmp_lg_u32 s8, 0
    s_cbranch_scc1 again
    v_lshl_add_u32 v1, s2, 6, v0
    v_lshlrev_b32 v1, 2, v1
    global_store_dword v1, v4, s[6:7]
"""
GROUPS = 20


def make_loop_plan() -> Plan:
    plan = Plan("gfx942", assemble("gfx942", {"loop": LOOP}, lds_bytes=8192))
    buffers = plan.add_input(np.ones(512, np.int8)), plan.add_output(np.int32, GROUPS, 64)
    plan.add_launch("loop", [GROUPS], [64], *buffers, useful_multiply_adds=GROUPS * 10 * 2048)
    return plan


def get_profile(plan: Plan, *flags: str) -> Json:
    plan.run("--profile=json", *flags)
    return plan.get_profiles()[0]


def test_counts() -> None:
    profile = get_profile(make_loop_plan())
    each = {"matrix": 10, "vector": 3, "scalar": 21, "global": 11, "lds": 0, "scratch": 0}
    each |= {"scalar_memory": 1, "branch": 11, "wait": 11, "total": 68, "multiply_adds": 81920}
    each["dot_products"] = 0
    assert profile["instructions"] == {name: GROUPS * count for name, count in each.items()}
    assert profile["main_loop"]["total"] == GROUPS * 60
    assert profile["mnemonics"]["v_lshlrev_b32"] == GROUPS * 2
    assert profile["global"] == {
        "bytes_read": GROUPS * 5120,
        "bytes_written": GROUPS * 256,
        "minimum_bytes": 512 + GROUPS * 256,
        "cache_lines": GROUPS * (80 + 4),
    }
    assert [buffer["name"] for buffer in profile["buffers"]] == ["input 'x0'", "output 'y0'"]
    assert profile == get_profile(make_loop_plan(), "--threads=1")
    assert profile | {"emulated_workgroups": 3} == get_profile(
        make_loop_plan(), "--profile-sample=3"
    )


def test_sample_leaves_other_outputs_zero() -> None:
    (sums,) = make_loop_plan().run("--profile-sample=3")
    assert sorted(map(set, sums.tolist()), key=max) == [{0}] * (GROUPS - 3) + [{32}] * 3


def test_totals() -> None:
    plan = make_loop_plan()
    plan.launches *= 2
    plan.run("--profile=json")
    total = json.loads(plan.printed)["total"]
    assert total["host"] == {"bytes_to_device": 512, "bytes_to_host": GROUPS * 256, "reads": 0}
    assert total["busiest_unit_bytes"] == 2 * (5120 + 256)
    assert (total["launches"], total["median_workgroups"]) == (2, GROUPS)
    assert (total["stalling_matrix_loops"], total["matrix_loops"]) == (1, 1)
    assert (total["matrix_work_over_useful"], total["vector_per_useful_16x16x16"]) == (4, 0.6)
    assert not total["scaled"]


def profile_loop(body: str, *flags: str, trips: str = "s_mov_b32 s8, 10", groups: int = 1) -> Json:
    """A load into v[2:3] is in flight when the loop starts."""
    text = f"""
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_lshlrev_b32 v1, 3, v0
        {trips}
        s_waitcnt lgkmcnt(0)
        {load(2)}
      again:
        {body.replace(";", chr(10))}
        s_sub_u32 s8, s8, 1
        s_cmp_lg_u32 s8, 0
        s_cbranch_scc1 again
    """
    plan = Plan("gfx942", assemble("gfx942", {"loop": text}))
    plan.add_launch("loop", [groups], [64], plan.add_input(np.ones(512, np.int8)))
    return get_profile(plan, *flags)


def load(register: int) -> str:
    return f"global_load_dwordx2 v[{register}:{register + 1}], v1, s[4:5]"


WAIT = "s_waitcnt vmcnt(0)"


def test_stalls() -> None:
    def find(body: str) -> list[tuple[str, int]]:
        return [(each["load"], each["count"]) for each in profile_loop(body)["stalls"]]

    mfma = "v_mfma_i32_16x16x32_i8 v[4:7], v[8:9], v[8:9], 0"
    assert find(f"{WAIT}; {load(2)}; {mfma}") == []
    assert find(f"{WAIT}; {mfma}; {load(2)}") == [(load(2), 9)]
    assert find(f"{load(10)}; s_waitcnt vmcnt(1); {mfma}") == []
    assert find(f"{load(10)}; {mfma}; {load(12)}; {WAIT}") == [(load(12), 10)]
    assert len(find(f"s_load_dword s9, s[4:5], 0; s_waitcnt lgkmcnt(0); {mfma}")) == 1
    assert find(f"s_load_dword s9, s[0:1], 0; s_waitcnt lgkmcnt(0); {mfma}") == []

    # Two inner loops share the work. The second stalls, and so does the outer one's own code.
    def nest(label: str, body: str) -> str:
        end = f"s_sub_u32 s9, s9, 1; s_cmp_lg_u32 s9, 0; s_cbranch_scc1 {label}"
        return f"s_mov_b32 s9, 4; {label}: {body}; {mfma}; {end}"

    both = f"{load(10)}; {WAIT}; {nest('first', '')}; {nest('second', f'{load(12)}; {WAIT}')}"
    assert find(both) == [(load(10), 10), (load(12), 40)]
    assert [each["count"] for each in profile_loop(both, trips="s_mov_b32 s8, 2")["stalls"]] == [8]

    add = "v_add_u32 v8, v8, v8;"
    assert find(f"{load(2)}; {add} {WAIT}; {7 * add}") == [(load(2), 10)]
    assert find(f"{load(2)}; {7 * add} {WAIT}; {add}") == []

    [stall] = get_profile(make_loop_plan())["stalls"]
    assert (stall["load_offset"], stall["wait_offset"], stall["wait"]) == (20, 28, WAIT)


def test_busiest_unit() -> None:
    # 305 equal workgroups leave two to one of the 304 units.
    for flags in (), ("--profile-sample=2",):
        profile = profile_loop(load(2), *flags, groups=305)
        assert profile["busiest_unit_bytes"] == 2 * 11 * 512 and not profile["uneven_sample"]
    # The first makes 100 trips and the others one, so its unit gets no other.
    trips = "s_cmp_eq_u32 s2, 0\n s_cselect_b32 s8, 100, 1"
    assert profile_loop(load(2), trips=trips, groups=700)["busiest_unit_bytes"] == 101 * 512
    assert profile_loop(load(2), "--profile-sample=2", trips=trips, groups=700)["uneven_sample"]


def count_lds_cycles(chip: str, width: int, stride: int) -> list[int]:
    """The cycles and conflict cycles of a write, and then of a write and a read."""
    data = f"v[2:{1 + width // 32}]"
    write = f"v_mul_u32_u24 v1, {stride}, v0\n ds_write_b{width} v1, {data}"
    kernels = {"write": write, "both": f"{write}\n ds_read_b{width} {data}, v1"}
    plan = Plan(chip, assemble(chip, kernels, lds_bytes=16384))
    for name in kernels:
        plan.add_launch(name, [1], [64])
    plan.run("--profile=json")
    return [p[key] for p in plan.get_profiles() for key in ("lds_cycles", "lds_conflict_cycles")]


def test_bank_conflicts() -> None:
    assert count_lds_cycles("gfx942", 32, stride=4) == [2, 0, 4, 0]
    assert count_lds_cycles("gfx942", 32, stride=0) == [2, 0, 4, 0]
    assert count_lds_cycles("gfx942", 32, stride=128) == [64, 62, 128, 124]
    assert count_lds_cycles("gfx942", 128, stride=16) == [8, 0, 16, 0]
    assert count_lds_cycles("gfx942", 128, stride=64) == [32, 24, 64, 48]
    assert count_lds_cycles("gfx950", 128, stride=16) == [8, 0, 12, 0]
    assert count_lds_cycles("gfx1100", 64, stride=16) == [8, 4, 16, 8]


def test_table() -> None:
    # CHECK:      kernel instructions matrix vector scalar global lds scratch scalar_memory branch
    # CHECK-NEXT: loop   1360         200    60     420    220    0   0       20            220
    # CHECK:      kernel useful bytes  /minimum {{.*}} vgprs {{.*}} occupancy groups/CUs bound
    # CHECK-NEXT: loop   25%    107.5k 19.09x   {{.*}} 96    {{.*}} 2/8       20/304     matrix
    # CHECK:      kernel busiest_unit matrix/useful vector/16x16x16 main_loop
    # CHECK-NEXT: loop   5376 4.00x 0.6 matrix, stalls at +0x1c for global_load_dwordx2 at +0x14
    # CHECK:      host: 512 bytes to the card, 5120 back
    # CHECK:      main loops that stall: 1 of 1 on the matrix unit, 0 of 0 on the vector unit
    plan = make_loop_plan()
    plan.run("--profile")
    print(plan.printed)


test_counts()
test_sample_leaves_other_outputs_zero()
test_totals()
test_stalls()
test_busiest_unit()
test_bank_conflicts()
test_table()
