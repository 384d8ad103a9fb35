"""The tools, as console scripts and as subprocesses."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from qdq._errors import Error
from qdq._options import Flag

_FOLDER = Path(__file__).parent / "bin"


def _become(tool: str) -> NoReturn:
    # Python ignores these, and the tool would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(_FOLDER / tool, [tool, *sys.argv[1:]])


def qdq_compile() -> NoReturn:
    _become("qdq-compile")


def qdq_opt() -> NoReturn:
    _become("qdq-opt")


def qdq_run() -> NoReturn:
    _become("qdq-run")


def qdq_translate() -> NoReturn:
    _become("qdq-translate")


def call_qdq_run(model: str, flags: Iterable[Flag]) -> str:
    """Gives what the tool prints, or raises its error."""
    words = [f"--{name}" if value is None else f"--{name}={value}" for name, value in flags]
    done = subprocess.run(
        [_FOLDER / "qdq-run", *words, "--", model],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="backslashreplace",
    )
    if done.returncode != 0:
        raise Error(done.stderr.strip() or f"qdq-run ended with status {done.returncode}")
    return done.stdout
