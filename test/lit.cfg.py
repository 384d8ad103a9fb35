# ruff: noqa: F821 (lit provides `config`)
import os
import platform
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
config.substitutions.append(("%source", config.qdq_source_dir))
config.substitutions.append(("%build", config.qdq_binary_dir))
config.substitutions.append(
    ("%run_page", f"{sys.executable} {config.test_source_root}/docs/Inputs/run_page.py")
)
# A test of the cache turns it on, in a folder of its own.
config.environment["QDQ_CACHE"] = "0"
config.environment["ORT_DISABLE_TELEMETRY"] = "1"
config.environment["QDQ_BUILD"] = config.qdq_binary_dir
config.substitutions.append(("%stand_in_hip", f"{config.test_exec_root}/Runtime/stand-in-"))

# Execution tests name their device with %gpu or %gpu(CHIP), which are qdq-run's flags, or loop
# over %chips. `--param device=hip` moves them all to a real GPU. Otherwise any real GPU is hidden,
# so that `--device=auto` means the same on every machine.
if lit_config.params.get("device") == "hip":
    config.substitutions.append((r"%gpu(\(\w+\))?", "--device=hip"))
    config.substitutions.append(("%chips", "hip"))
    for name in "HIP_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION", "ROCM_PATH":
        if name in os.environ:
            config.environment[name] = os.environ[name]
else:
    chips = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx908", "gfx1030"]
    for chip in chips:
        config.substitutions.append((rf"%gpu\({chip}\)", f"--device=emulator --target={chip}"))
    config.substitutions.append(("%gpu", "--device=emulator --target=gfx942"))
    config.substitutions.append(("%chips", " ".join(chips)))
    config.available_features.add("emulator")
    config.environment["HIP_VISIBLE_DEVICES"] = "-1"

# `%if avx2 %{ ... %}` runs a line where the host has that instruction set.
if os.path.exists("/proc/cpuinfo"):
    with open("/proc/cpuinfo") as cpuinfo:
        host_flags = set(cpuinfo.read().replace("_", "").split())
    config.available_features |= host_flags & {"avx2", "avxvnni", "avx512bw", "avx512vnni"}
if platform.machine() == "x86_64":
    config.available_features.add("x86-64")

for folder in (
    os.path.join(os.environ.get("ROCM_PATH", "/opt/rocm"), "include"),
    os.path.join(config.qdq_binary_dir, "hip-headers/usr/include"),
):
    if os.path.exists(os.path.join(folder, "hip/hip_runtime_api.h")):
        config.available_features.add("hip-headers")
        config.substitutions.append(("%hip_headers", folder))
        break

# A sanitized library needs a sanitized Python.
if config.qdq_python and not config.qdq_sanitize:
    config.available_features.add("python-package")
    if os.path.exists(os.path.join(config.qdq_binary_dir, "lib/libQDQProvider.so")):
        config.available_features.add("provider")
if config.qdq_sanitize:
    config.available_features.add("sanitize")
# LLVM's libraries are not built with ASan, so its containers must not poison memory.
config.environment["ASAN_OPTIONS"] = "allow_user_poisoning=0"
