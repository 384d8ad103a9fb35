#!/usr/bin/env python3
"""Measures what the package `qdq` costs beside ONNX Runtime: for each run, and before the first.

    PYTHONPATH=build/python benchmarks/python_latency.py models/minilm_int8/model.onnx

The model is an encoder whose inputs are int64[batch, sequence]. Each first answer is in a new
process with a warm cache. The two take turns, and each figure is the least of its repeats.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable

import numpy as np
import onnx
import qdq

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

TRIVIAL = '<ir_version: 10, opset_import: ["": 21]> g (float[n] x) => (float[n] y) { y = Relu(x) }'

FIRST_ANSWER = """
import sys, time, numpy
start = time.perf_counter()
import {package}
imported = time.perf_counter()
session = {package}.{session}(sys.argv[1])
inputs = {{port.name: numpy.ones((1, 32), numpy.int64) for port in session.{ports}}}
session.run({arguments})
print([1e3 * (time.perf_counter() - since) for since in (imported, start)])
"""
PROGRAMS = [
    FIRST_ANSWER.format(package="qdq", session="Session", ports="inputs", arguments="inputs"),
    FIRST_ANSWER.format(
        package="onnxruntime",
        session="InferenceSession",
        ports="get_inputs()",
        arguments="None, inputs",
    ),
]


def time_runs() -> list[float]:
    model = onnx.parser.parse_model(TRIVIAL).SerializeToString()
    ours, theirs = qdq.Session(model, device="cpu"), onnxruntime.InferenceSession(model)
    inputs = {"x": np.ones(4, np.float32)}
    runs: list[Callable[[], object]] = [lambda: ours.run(inputs), lambda: theirs.run(None, inputs)]
    milliseconds = [[timeit.timeit(run, number=1000) for run in runs] for _ in range(20)]
    return list(1e3 * np.min(milliseconds, axis=0))


def time_first_answer(program: str, model: str) -> list[float]:
    return list(json.loads(subprocess.check_output([sys.executable, "-c", program, model])))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"QDQ_CACHE": "1", "QDQ_CACHE_DIR": cache}
        runs = time_runs()
        cold, _ = time_first_answer(PROGRAMS[0], args.model)
        times = [
            [time_first_answer(program, args.model) for program in PROGRAMS]
            for _ in range(args.repeats)
        ]
    loaded, imported = np.min(times, axis=0).T
    print("| | QDQ | ONNX Runtime |\n| --- | ---: | ---: |")
    for title, (ours, theirs) in {
        "A run of one Relu, in microseconds": runs,
        "From the model's file to its first answer, in ms": loaded,
        "The same with the package's import": imported,
    }.items():
        print(f"| {title} | {ours:.1f} | {theirs:.1f} |")
    print(f"\nWith a cold cache, QDQ's first answer takes {cold / 1e3:.1f} s.")


if __name__ == "__main__":
    main()
