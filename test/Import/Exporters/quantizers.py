# RUN: %python -B %s %t reference cpu
"""Other exporters' quantizers follow their makers' formulas, at ties and past the range too."""

import sys

from exporters import CASES, check

for target in sys.argv[2:]:
    check(CASES if target == "reference" else CASES[::5], sys.argv[1], target)
