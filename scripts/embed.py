"""Writes the C++ file that holds the report's style and scripts. Usage: embed.py OUTPUT FILE..."""

import re
import sys
from pathlib import Path


def definition(name: str, files: list[Path]) -> str:
    # A browser's developer tools would ask for the source maps.
    content = re.sub(rb"/[/*]# sourceMappingURL=.*", b"", b"\n".join(file.read_bytes() for file in files))
    lines = "\n".join('"' + "".join(f"\\{byte:03o}" for byte in line) + '"' for line in content.splitlines(True))
    return f"std::string_view sluice::page::{name}() {{ return\n{lines}; }}\n"


if __name__ == "__main__":
    output, *inputs = map(Path, sys.argv[1:])
    scripts = [file for file in inputs if file.suffix == ".js"]
    parts = {
        "style": [file for file in inputs if file.suffix == ".css"],
        "library": [file for file in scripts if file.name.endswith(".min.js")],
        "script": [file for file in scripts if not file.name.endswith(".min.js")],
    }
    definitions = "".join(definition(name, files) for name, files in parts.items())
    output.write_text(f'#include "testbed/report/page/assets.hpp"\n{definitions}', encoding="ascii")
