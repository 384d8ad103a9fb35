# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: env PYTHONPATH=%S/Inputs %python -B %s cpu gfx942
# UNSUPPORTED: sanitize
"""A cache is updated in place, as a state or in a buffer that is both past and present."""

import json
import subprocess
import sys

import attention
import numpy as np
from attention import Batch
from capi import Buffer, Refusal, Session

STATE = "--state=past*=present*"
GROWING = ["total-from-mask", "total-as-data", "concat"]
CAPACITY = 83


def compile_model(kind, target, *flags):
    command = ["qdq-compile", f"{kind}.onnx", f"--target={target}", "-o", "bundle", *flags]
    subprocess.run(command, check=True)
    return Session("bundle")


def step(session, batch, count, pasts=None, presents=None):
    inputs, y = batch.extend(count)
    inputs |= {f"past_{name}": cache for name, cache in (pasts or {}).items()}
    session.run(inputs, {f"present_{name}": cache for name, cache in (presents or {}).items()})
    np.testing.assert_allclose(session.read("y"), y, atol=1e-5)


def refuse(session, inputs, message):
    try:
        session.run(inputs)
    except Refusal as error:
        assert message in str(error), error
    else:
        raise AssertionError(f"expected a refusal: {message}")


def get_caches(batch, capacity):
    return {name: batch.get_cache(name, capacity) for name in "kv"}


def check_state(session, batch):
    for name in "kv":
        batch.check_cache(name, session.read(f"present_{name}"))


def grows_from_nothing(session):
    # The second batch finds memory that the first has used.
    for size, counts in (2, [5, 1, 1, 3, 1, 17, 1]), (3, [1, 1, 2]):
        session.reset()
        batch = Batch([0] * size)
        for count in counts:
            step(session, batch, count)
        check_state(session, batch)


def continues_a_given_state(session, lengths, capacity):
    batch = Batch(lengths)
    step(session, batch, 1, get_caches(batch, capacity))
    for count in 1, 3, 1:
        step(session, batch, count)
    check_state(session, batch)

    # A state may go to the caller's memory, and come back from it.
    size = len(lengths), 2, max(capacity, batch.lengths.max() + 1), 16
    kept = {"k": np.empty(size, np.float32), "v": Buffer(session, np.zeros(1, np.float32))}
    step(session, batch, 1, presents=kept)
    batch.check_cache("k", kept["k"])
    batch.check_cache("v", kept["v"].read())
    session.reset()
    step(session, batch, 2, kept)
    check_state(session, batch)
    return batch


def has_zeros_where_it_grew(session):
    batch = continues_a_given_state(session, [9, 2], 9)
    assert not session.read("present_v")[1, :, batch.lengths[1] :].any()


def says_what_a_failure_leaves(session):
    batch = continues_a_given_state(session, [70, 3, 0], CAPACITY)
    inputs, _ = Batch(batch.lengths).extend(1)
    refuse(session, inputs | {"q": inputs["q"][:1]}, "batch")
    step(session, batch, 1)

    inputs, _ = Batch(batch.lengths).extend(1)
    if "total" in session.inputs:
        for total in -1, 0, 999:
            refuse(session, inputs | {"total": np.array(total, np.int32)}, "total_sequence_length")
        step(session, batch, 1)
    refuse(session, inputs | {"lasts": inputs["lasts"] + 99, "starts": -inputs["starts"]}, "range")
    try:
        step(session, batch, 1)
    except Refusal as error:
        assert "reset" in str(error), error
    continues_a_given_state(session, [4], CAPACITY)


def shares_a_buffer(session, target, counts=(1, 4, 1)):
    for make in [Buffer, lambda _, array: array][: 2 if target == "cpu" else 1]:
        batch = Batch([66, 0, 7])
        caches = {name: make(session, a) for name, a in get_caches(batch, CAPACITY).items()}
        for count in counts:
            step(session, batch, count, caches, caches)
        for name, cache in caches.items():
            # Only an update in place leaves the NaNs where they were.
            contents = cache.read() if isinstance(cache, Buffer) else cache
            np.testing.assert_array_equal(contents, batch.get_cache(name, CAPACITY))


def keeps_buffers_apart(session, kind):
    batch = Batch([66, 7])
    pasts = get_caches(batch, CAPACITY)
    step(session, batch, 2, pasts)
    for name, past in pasts.items():
        assert np.isnan(past[0, :, 66:]).all()
        expected = batch.get_cache(name, CAPACITY)
        np.testing.assert_array_equal(
            session.read(f"present_{name}"),
            expected if kind == "scatter" else np.nan_to_num(expected),
        )


def grows_a_shared_buffer(session):
    batch = Batch([5, 3])
    caches = {name: Buffer(session, array) for name, array in get_caches(batch, 6).items()}
    for count in 1, 1, 9:
        step(session, batch, count, caches, caches)
    batch.check_cache("k", caches["k"].read())


def run_step(model, length, capacity, *flags, pads_mask=False):
    """Gives what qdq-run prints for one token, with the inputs that the bundle has."""
    batch = Batch([length])
    caches = {f"past_{name}": cache for name, cache in get_caches(batch, capacity).items()}
    tensors = caches | batch.extend(1)[0]
    if pads_mask:
        tensors["mask"] = np.pad(tensors["mask"], [(0, 0), (0, capacity - length - 1)])
    command = ["qdq-run", model, "--output-dir=results", *flags]
    with open("bundle/plan.json") as plan:
        for name in [port["name"] for port in json.load(plan)["inputs"]]:
            np.save(f"{name}.npy", tensors[name])
            command.append(f"--input={name}={name}.npy")
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def count_bytes(length, capacity, **options):
    text = run_step("bundle", length, capacity, "--profile=json", **options)
    total = json.JSONDecoder().raw_decode(text[text.index("{") :])[0]["total"]["global"]
    return total["bytes_read"] + total["bytes_written"]


def follows_the_live_length():
    long = count_bytes(1500, 2000)
    assert count_bytes(20, 2000) < long / 10
    assert count_bytes(20, 2000, pads_mask=True) < long / 10


for kind in attention.MODELS:
    attention.save(kind)
    for target in sys.argv[1:]:
        print(kind, target, flush=True)
        session = compile_model(kind, target, STATE)
        if kind in GROWING:
            grows_from_nothing(session)
        if kind == "concat":
            continues_a_given_state(session, [9, 9], 9)
            continue
        if kind in GROWING:
            has_zeros_where_it_grew(session)
        says_what_a_failure_leaves(session)
        if target != "cpu":
            follows_the_live_length()

        session = compile_model(kind, target)
        shares_a_buffer(session, target)
        keeps_buffers_apart(session, kind)
        if kind in GROWING:
            grows_a_shared_buffer(session)
        if kind in GROWING:
            continue

        # The live length is data even where every shape is fixed.
        sizes = ["--dim=batch=3", "--dim=new=1", f"--dim=past={CAPACITY}"]
        shares_a_buffer(compile_model(kind, target, *sizes), target, counts=[1, 1, 1])
        if target == "cpu":
            run_step(f"{kind}.onnx", 70, CAPACITY, "--device=cpu", "--verify")
