"""A word on the missing extra, in place of a failed import."""

from collections.abc import Iterator
from contextlib import contextmanager

from nearfar.core.errors import UsageError


@contextmanager
def needs_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(f"this command needs {error.name}: install nearfar with its train extra") from error
