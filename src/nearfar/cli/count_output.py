"""Where `nearfar count` sends its records: a table or JSON lines, a CSV file, and notes for the user."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from nearfar.cli.messages import printable, say
from nearfar.jobs.job import Record

_TABLE_ROW = "{:>7}  {:>16}  {}"
_CSV_COLUMNS = ("source", "width", "height", "count", "low", "high", "too_small", "error")
_SPREADSHEET_WOULD_EVALUATE = re.compile(r"\s*[=+\-@]|[\d\s.,:/%eE+-]+$")
_NOTABLE_SHARE = 0.1
_NOTABLE_HEADS = 5


@dataclass
class Report:
    """Prints each record as it comes, and keeps only the totals."""

    as_json: bool
    file: TextIO | None = None
    """None for whatever `sys.stdout` is at the time, which lets a progress bar make room."""
    counted: int = 0
    failed: int = 0
    people: int = 0
    with_small_heads: int = 0
    small_heads_example: str = ""

    def add(self, record: Record) -> None:
        source = printable(record["source"])
        if self.as_json:
            self._print(json.dumps(record))
        if "error" in record:
            self.failed += 1
            say(f"{source}: {printable(record['error'])}")
            return
        if not self.as_json:
            if self.counted == 0:
                self._print(_TABLE_ROW.format("count", "90% interval", "source"))
            self._print(_TABLE_ROW.format(record["count"], "{} to {}".format(*record["interval"]), source))
        self.counted += 1
        self.people += record["count"]
        if record["too_small"] >= max(_NOTABLE_HEADS, _NOTABLE_SHARE * record["count"]):
            self.with_small_heads += 1
            example = f"{record['too_small']:,} of the {record['count']:,} heads in {source}"
            self.small_heads_example = self.small_heads_example or example

    def finish(self) -> None:
        if self.counted > 1 and not self.as_json:
            self._print(_TABLE_ROW.format(self.people, "", f"total of {self.counted:,} images"))
        if self.with_small_heads:
            others = self.with_small_heads - 1
            likewise = f", and likewise in {others:,} more of the images" if others else ""
            say(
                f"Note: {self.small_heads_example} are too small to count reliably{likewise}. "
                "Use a larger original if you have one."
            )
        if self.failed and self.counted + self.failed > 1:
            say(f"{self.failed:,} of {self.counted + self.failed:,} inputs could not be counted.")

    def _print(self, line: str) -> None:
        print(line, file=self.file, flush=True)


@contextmanager
def open_csv(path: Path, sources: Iterable[str]) -> Iterator[Callable[[Record], None]]:
    """A function that adds a record's row to a new CSV file."""
    # Excel needs a byte order mark to read UTF-8, and scripts trip on one: write it only where it matters.
    encoding = "utf-8" if all(source.isascii() for source in sources) else "utf-8-sig"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding=encoding, newline="", buffering=1) as file:
        writer = csv.DictWriter(file, _CSV_COLUMNS, extrasaction="ignore")
        writer.writeheader()

        def add_row(record: Record) -> None:
            low, high = record.get("interval", ("", ""))
            text = {column: as_text(record.get(column, "")) for column in ("source", "error")}
            writer.writerow({**record, **text, "low": low, "high": high})

        yield add_row


def as_text(cell: str) -> str:
    """The cell, after an apostrophe if a spreadsheet would take it for a formula, a number or a date."""
    cell = printable(cell)
    return f"'{cell}" if _SPREADSHEET_WOULD_EVALUATE.match(cell) else cell
