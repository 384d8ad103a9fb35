"""The full-size models, in a module for each family. Each lists its own as `MODELS`."""

import os

# ONNX Runtime reads this when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
