"""What is wrong with a dataset, and whether it can be used all the same."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nearfar.core.errors import DataError

_EXAMPLES = 3
_ERRORS_SHOWN = 10


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str
    fatal: bool
    files: tuple[str, ...] = ()
    """Every file concerned, of which the message may name only the first few."""


class Findings:
    """Collects problems. Each error stands alone; warnings that read alike become one."""

    def __init__(self) -> None:
        self._errors: list[Problem] = []
        self._warnings: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)

    def error(self, kind: str, file: Path, message: str, *others: Path) -> None:
        self._errors.append(Problem(kind, message, True, tuple(map(str, (file, *others)))))

    def warn(self, kind: str, file: Path, heading: str, detail: str = "") -> None:
        self._warnings[kind, heading].append((str(file), detail))

    @contextmanager
    def catching(self, kind: str, file: Path) -> Iterator[None]:
        """Record a DataError and go on after the block."""
        try:
            yield
        except DataError as error:
            self.error(kind, file, str(error))

    @property
    def problems(self) -> list[Problem]:
        """Errors first."""
        warnings = [
            Problem(kind, f"{heading}: {_examples(cases)}", False, tuple(dict(cases)))
            for (kind, heading), cases in self._warnings.items()
        ]
        return [*dict.fromkeys(self._errors), *warnings]

    def raise_errors(self) -> None:
        lines = [problem.message for problem in self.problems if problem.fatal]
        if len(lines) > _ERRORS_SHOWN:
            lines[_ERRORS_SHOWN:] = [f"`nearfar data check --json` lists all {len(lines):,} errors."]
        if lines:
            raise DataError("\n".join(lines))


def _examples(cases: list[tuple[str, str]]) -> str:
    named = ", ".join(f"{file} ({detail})" if detail else file for file, detail in cases[:_EXAMPLES])
    return named + (f" and {len(cases) - _EXAMPLES:,} more" if len(cases) > _EXAMPLES else "")
