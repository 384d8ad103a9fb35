"""Shows a long compile on the terminal."""

import os
import sys
import time


class ProgressLine:
    """One line of standard error, which appears after two seconds and is erased at the end."""

    def __init__(self, is_wanted: bool) -> None:
        self.is_wanted = is_wanted and sys.stderr is not None and sys.stderr.isatty()
        self.start = time.monotonic()
        self.text = ""

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self.is_wanted and time.monotonic() - self.start > 2:
            text = f"qdq: {stage}, {done} of {total}" if total else f"qdq: {stage}"
            # A line that wraps could not be written over.
            self.show(text[: (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1])

    def show(self, text: str) -> None:
        if text != self.text:
            self.text = text
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
