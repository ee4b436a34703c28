"""Checks that includes point downwards only, and that the lowest layers know nothing of DPDK."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include itself and those on lower levels, but not others on its own level.
LEVELS = [
    ["core"],
    ["cc"],
    ["wire"],
    ["switch", "traffic-gen", "pcap"],
    ["testbed/fabric"],
    ["testbed/bench", "testbed/report"],
    ["testbed/scenario", "testbed/check"],
    ["testbed/control", "testbed/import"],
    ["testbed/ranks", "testbed/search"],
    ["testbed/cli"],
]
WITHOUT_DPDK = ["core", "cc"]
LEVEL_OF = {folder: level for level, folders in enumerate(LEVELS) for folder in folders}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def layer_of(path: str) -> str | None:
    return next((folder for folder in LEVEL_OF if path.startswith(folder + "/")), None)


def is_allowed(layer: str, bracket: str, header: str) -> bool:
    target = layer_of(header)
    if target is None:
        return bracket == "<" and not (layer in WITHOUT_DPDK and header.startswith("rte_"))
    return ".." not in header and (target == layer or LEVEL_OF[target] < LEVEL_OF[layer])


def violations(root: Path) -> Iterator[str]:
    for path in sorted(root.glob("*/**/*.[ch]pp")):
        name = path.relative_to(root).as_posix()
        if name.startswith(("tests/", "examples/", "build")):
            continue
        layer = layer_of(name)
        if layer is None:
            yield f"{name}: its folder has no level in {Path(__file__).name}"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if (match := INCLUDE.match(line)) and not is_allowed(layer, match[1], match[2]):
                yield f"{name}:{number}: {layer} may not include {match[2]}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parents[1])) or 0)
