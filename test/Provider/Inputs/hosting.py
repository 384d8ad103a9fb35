"""Sessions of ONNX Runtime with the provider, and what they log."""

import contextlib
import os
import re
import tempfile

import numpy as np
import onnx
import onnxruntime as ort
import qdq.provider

NAME = qdq.provider.get_ep_name()
ort.register_execution_provider_library("qdq", qdq.provider.get_library_path())
numbers = np.random.default_rng(0)


def parse(text, **constants):
    imports = '"": 21, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> g {text}")
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return model.SerializeToString()


def random(*shape):
    return np.asarray(numbers.standard_normal(shape, np.float32))


@contextlib.contextmanager
def capture_log():
    """Gives a list, which afterwards holds what went to standard error."""
    log, original = [], os.dup(2)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), 2)
        ort.set_default_logger_severity(1)
        try:
            yield log
        finally:
            ort.set_default_logger_severity(2)
            os.dup2(original, 2)
            os.close(original)
            file.seek(0)
            log.append(re.sub(r"\x1b\[[\d;]*m", "", file.read()))


def load(model, *, falls_back=False, entries=None, **options):
    """The session's `parts` are as the log has them, and `left` maps nodes to reasons."""
    settings = ort.SessionOptions()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(not falls_back)))
    for key, value in (entries or {}).items():
        settings.add_session_config_entry(key, value)
    with capture_log() as log:
        session = ort.InferenceSession(model, settings, [(NAME, options)], enable_fallback=False)
    assert session.get_providers()[0] == NAME
    session.parts = re.findall(r"takes (\d+) of .*, (\w+) for ([\w:+-]+)", log[0])
    session.left = {
        name: reason
        for names, reason in re.findall(r"(?m)^  [\w.]+ ('.*?'): (.*)", log[0])
        for name in re.findall(r"'(.*?)'", names)
    }
    return session


def compare(session, model, **feed):
    settings = ort.SessionOptions()
    settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain = ort.InferenceSession(model, settings, ["CPUExecutionProvider"])
    for got, want in zip(session.run(None, feed), plain.run(None, feed), strict=True):
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)


@contextlib.contextmanager
def fails(words):
    try:
        yield
    except Exception as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"expected an error with '{words}'")
