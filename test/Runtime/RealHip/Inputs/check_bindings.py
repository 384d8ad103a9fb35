"""Reads LD_DEBUG=bindings logs, and fails if comgr's LLVM and ours share a symbol."""

import re
import sys
from pathlib import Path

THEIRS = re.compile(r"libamd_comgr|libamdhip64|libLLVM\.so\.(?!22)")
OURS = re.compile(r"libLLVM\.so\.22|libMLIR|libQDQ|^(?!.*\.so)")  # The last is the program.
FILE = r"(?:[^\[\n]*/)?([^/\[\n]+) \[\d+\]"
BINDING = re.compile(rf"binding file {FILE} to {FILE}: \w+ symbol `(\w+)'")

theirs, mixed = 0, []
for log in sys.argv[1:]:
    for user, provider, symbol in BINDING.findall(Path(log).read_text()):
        if THEIRS.search(user):
            theirs += 1
            is_mixed = OURS.search(provider)
        else:
            is_api = symbol.startswith(("hip", "amd_comgr_"))
            is_mixed = OURS.search(user) and THEIRS.search(provider) and not is_api
        if is_mixed:
            mixed.append(f"{user} takes {symbol} from {provider}")

assert theirs > 1000, f"comgr was not loaded: only {theirs} bindings are theirs"
assert not mixed, f"{len(mixed)} symbols cross over:\n" + "\n".join(mixed[:20])
print(f"none of {theirs} bindings crosses over")
