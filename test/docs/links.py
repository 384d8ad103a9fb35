# RUN: %python %s %source
"""Every link between the project's pages leads to a file, and to a heading if it names one."""

import re
import sys
from pathlib import Path

# The manual is installed without the source, so it links only to these.
INSTALLED = "CHANGELOG.md", "LICENSE", "README.md", "docs", "examples"

root = Path(sys.argv[1]).resolve()
broken = []
for page in [*root.glob("*.md"), *root.glob("docs/*.md"), *root.glob("examples/*/*.md")]:
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or target.resolve().relative_to(root).parts[0] not in INSTALLED:
            broken.append(f"{page.name}: {link}")
        elif anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            if anchor not in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]:
                broken.append(f"{page.name}: {link}")
assert not broken, "\n".join(broken)
