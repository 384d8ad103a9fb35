# RUN: %python %s %source/docs/Tools.md
"""The manual names every flag that a tool's --help does."""

import re
import subprocess
import sys
from pathlib import Path

page = Path(sys.argv[1]).read_text()
for tool in "qdq-compile", "qdq-run", "qdq-translate":
    text = subprocess.check_output([tool, "--help"], text=True).partition("QDQ options:")[2]
    flags = re.findall(r"^ +(--[\w-]+)", text, re.MULTILINE)
    assert flags, tool
    for flag in flags:
        assert re.search(rf"{flag}(?![\w-])", page), f"docs/Tools.md lacks {tool}'s {flag}"
