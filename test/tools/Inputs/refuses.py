"""Checks that a command refuses cleanly: refuses.py MESSAGE COMMAND...

It must exit with status 1, and print `error: ` and then MESSAGE to standard error.
"""

import subprocess
import sys

message, *command = sys.argv[1:]
done = subprocess.run(command, capture_output=True, text=True, errors="replace")
if done.returncode != 1 or message not in done.stderr.partition("error: ")[2]:
    sys.exit(
        f"expected the error '{message}', but got status {done.returncode} and:\n{done.stderr}"
    )
