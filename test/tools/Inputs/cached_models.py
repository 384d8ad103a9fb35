"""A model whose weights are external data, and a look into a compile cache."""

from pathlib import Path

import numpy as np
import onnx

ROWS, COLUMNS = 4, 16384


def save_model(folder, seed):
    """Gives the weights. The model's own file is the same for every seed."""
    weights = np.random.default_rng(seed).integers(-99, 99, (ROWS, COLUMNS)).astype(np.float32)
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21]>
        add (float[n, 1, 1] x) => (float[n, {ROWS}, {COLUMNS}] y) {{ y = Add(x, w) }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "w.bin").unlink(missing_ok=True)
    onnx.save(model, f"{folder}/model.onnx", save_as_external_data=True, location="w.bin")
    return weights


def list_bundles(cache):
    """The entries that hold bundles, each with a stamp that changes if it is written again."""
    return {
        path: (status.st_ino, status.st_mtime_ns)
        for path in Path(cache).glob("compiled/llvmcache-*")
        if (status := path.stat()).st_size > 1000 and "partial" not in path.name
    }
