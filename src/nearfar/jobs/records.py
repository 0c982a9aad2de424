"""What goes into a job, and what comes out."""

from typing import Any, NamedTuple, TypeAlias

from nearfar.counting.result import Result

Record: TypeAlias = dict[str, Any]
"""One line of `nearfar count --json`."""


class Task(NamedTuple):
    source: str
    problem: str | None
    picture_stem: str | None
    is_video: bool = False
    after_frame: int = -1
    """Of a video that an earlier run began: the last frame that has its record."""


class Counted(dict[str, Any]):
    """A record made in this process, which has its result until `take_result` is called."""

    def __init__(self, record: Record, result: Result | None) -> None:
        super().__init__(record)
        self.result = result


def take_result(record: Record) -> Result | None:
    """The result of a record that has one, whose picture the record then no longer keeps in memory."""
    if not isinstance(record, Counted):
        return None
    result, record.result = record.result, None
    return result
