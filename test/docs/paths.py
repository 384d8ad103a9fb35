# RUN: %python %s %source
"""Every path of the source tree that the project's pages name exists."""

import re
import sys
from pathlib import Path

FOLDERS = "benchmarks|emulator|examples|include|lib|runtime|scripts|test|tools|unittests"
# Paths in an installed prefix.
INSTALLED = "lib/cmake", "lib/libQDQ"

root = Path(sys.argv[1])
missing = [
    f"{page.name}: {path}"
    for page in [root / "README.md", *root.glob("docs/*.md")]
    for path in re.findall(rf"`((?:{FOLDERS})/[\w./-]*)[` ]", page.read_text())
    if not path.startswith(INSTALLED) and not (root / path).exists()
]
assert not missing, "\n".join(missing)
