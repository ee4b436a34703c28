"""What a run returns."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

Row = dict[str, Any]

# Anyone's names, which may look like numbers.
_TEXT_COLUMNS = {"variant", "job", "node", "peer", "variable"}


def _value(column: str, field: str) -> Any:
    if column not in _TEXT_COLUMNS:
        if not field:
            return None
        for number in (int, float):
            try:
                return number(field)
            except ValueError:
                continue
    # The files put a quote before what a spreadsheet would run.
    return re.sub(r"^'(?=[=+\-@\t\r])", "", field)


class Tables(Mapping[str, list[Row]]):
    """The CSV files of --out by name, without ".csv". Each is a list of rows, as pandas.DataFrame() takes it."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = {name.removesuffix(".csv"): data for name, data in files.items() if name.endswith(".csv")}

    def __getitem__(self, name: str) -> list[Row]:
        text = io.StringIO(self._files[name].decode(errors="replace"), newline="")
        return [{column: _value(column, field) for column, field in row.items()} for row in csv.DictReader(text)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __repr__(self) -> str:
        return f"Tables({', '.join(self)})"


class Summary(dict[str, Any]):
    """What `sluice run --json` prints, and beside that the tables."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(json.loads(files["summary.json"]))
        self.tables = Tables(files)
