"""Writes inputs for the scenario target: settings at the ends of their ranges, which chance would seldom spell."""

import random
import re
import sys
from pathlib import Path

REFERENCE = Path(__file__).resolve().parents[2] / "docs" / "settings.md"
SEEDS = 3000
# Beside what is drawn, so that most scenarios are small, and their settings have an effect.
NEEDED = {
    "topology": {"hosts": "4", "leaves": "2", "spines": "2", "hosts_per_leaf": "2"},
    "event.e": {"at": '"2us"', "link": '["host1", "switch0"]', "loss": "0.1"},
    "fault.f": {"link": '["host1", "switch0"]', "action": '"delay"', "packet": "2"},
}


def extremes_by_section() -> dict[str, dict[str, list[str]]]:
    sections: dict[str, dict[str, list[str]]] = {}
    for section in REFERENCE.read_text().split("\n## ")[1:]:
        keys = sections[section.splitlines()[0].strip("`")] = {}
        for key, accepts in re.findall(r"^\| `(.*?)` \| .*? \| (.*?) \|", section, re.M):
            if ends := re.search(r"from (\S+) to ([^ ,]+)", accepts):
                keys[key] = list(ends.groups())
            elif re.fullmatch(r"[\w-]+((,| or) [\w-]+)+", accepts):
                keys[key] = re.split(", | or ", accepts)
    return sections


def scenario(sections: dict[str, dict[str, list[str]]], draws: random.Random) -> str:
    pattern = draws.choice([name for name in sections if "pattern" in name and not re.search("trace|list", name)])
    controller = draws.choice([name for name in sections if name.startswith("[cc.")])
    homes = {pattern: "job.j", "[[job]]": "job.j", "[[event]]": "event.e", "[[fault]]": "fault.f"}
    homes |= {name: name.strip("[]") for name in ("[topology]", "[switch]", "[nic]", "[run]", controller)}
    lines = {f"topology.{key}": value for key, value in NEEDED["topology"].items()}
    lines |= {"nic.cc": f'"{controller[4:-1]}"', "job.j.pattern": pattern.split("= ")[1]}
    lines["nic.transport"] = draws.choice(['"rc"', '"rc-ooo"', '"mrc"'])
    for name in draws.choices([name for name in homes if sections[name]], k=draws.randint(1, 4)):
        key, values = draws.choice([item for item in sections[name].items() if item[0] != "pattern"])
        lines = {f"{homes[name]}.{key}": value for key, value in NEEDED.get(homes[name], {}).items()} | lines
        lines[f"{homes[name]}.{key}"] = f'"{draws.choice(values)}"'
    return "".join(f"{key} = {value}\n" for key, value in lines.items())


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    sections = extremes_by_section()
    for seed in range(SEEDS):
        (folder / f"{seed}.toml").write_text(scenario(sections, random.Random(seed)))


if __name__ == "__main__":
    main()
