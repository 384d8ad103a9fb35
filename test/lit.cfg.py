# ruff: noqa: F821 (lit provides `config`)
import os
import sys

import lit.formats

config.name = "QDQ"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".py", ".test"]
config.excludes = ["Inputs", "lit.cfg.py", "lit.local.cfg"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.qdq_binary_dir, "test")

config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.qdq_binary_dir, "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
config.substitutions.append(("%python", sys.executable))
config.substitutions.append(("%examples", os.path.join(config.qdq_source_dir, "examples")))
config.substitutions.append(
    ("%runner_utils", os.path.join(config.llvm_tools_dir, "../lib/libmlir_runner_utils.so"))
)
config.substitutions.append(
    ("%plugin", os.path.join(config.qdq_binary_dir, "lib", "libQDQPlugin.so"))
)
