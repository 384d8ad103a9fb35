"""Runs the commands of a Markdown page, and checks what they print.

Usage: run_page.py PAGE FOLDER

In a `console` block, a line that starts with `$ ` is a command, and the lines up
to the next are its whole output, where `...` stands for any text. A command must
fail if and only if its output shows an error. A block after `<!-- file: NAME -->`
is saved as NAME. Everything runs in FOLDER, which stands for the project's root:
it has a copy of `examples`, and a link to the build. `python3` is this Python.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"^(?:<!-- file: (\S+) -->\n+)?```(\w*)\n(.*?)^```$", re.M | re.S)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)

page, folder = map(Path, sys.argv[1:])
shutil.rmtree(folder, ignore_errors=True)
shutil.copytree(Path(__file__).parents[3] / "examples", folder / "examples")
(folder / "build").symlink_to(os.environ["QDQ_BUILD"])
PRELUDE = f'python3() {{ "{sys.executable}" "$@"; }}; '

count = 0
for name, language, text in BLOCK.findall(page.read_text()):
    if name:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for command, expected in COMMAND.findall(text) if language == "console" else []:
        count += 1
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", PRELUDE + command],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        pattern = ".*".join(map(re.escape, expected.strip().split("...")))
        if bool(result.returncode) != ("error:" in expected) or not re.fullmatch(
            pattern, result.stdout.strip(), re.S
        ):
            sys.exit(
                f"$ {command}\nexited with {result.returncode} and printed:\n{result.stdout}\n"
                f"but {page.name} shows:\n{expected}"
            )
if count == 0:
    sys.exit(f"{page.name} has no commands")
