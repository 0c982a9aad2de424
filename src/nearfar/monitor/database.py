"""The history file's format, and the lock that gives it one writer."""

import sqlite3
from contextlib import closing
from pathlib import Path

from nearfar.core.errors import DataError, UsageError

VERSION = 1
APPLICATION_ID = int.from_bytes(b"nfar")
ALERT_COLUMNS = "id, time, camera, zone, kind, level, message, state, value, threshold"
"""In the order of `Alert`'s fields."""
SCHEMA = f"""
BEGIN;
CREATE TABLE cameras (name TEXT PRIMARY KEY, status TEXT NOT NULL);
CREATE TABLE series (id INTEGER PRIMARY KEY, camera TEXT NOT NULL, zone TEXT NOT NULL, UNIQUE (camera, zone));
CREATE TABLE readings (
    series INTEGER NOT NULL REFERENCES series, time REAL NOT NULL, state TEXT NOT NULL,
    count INTEGER, low INTEGER, high INTEGER, density REAL, peak_density REAL, level TEXT NOT NULL, age REAL,
    PRIMARY KEY (series, time)
) WITHOUT ROWID;
CREATE TABLE alerts (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time REAL NOT NULL,
    camera TEXT NOT NULL, zone TEXT NOT NULL, kind TEXT NOT NULL, level TEXT NOT NULL, message TEXT NOT NULL,
    state TEXT, value NUMERIC, threshold NUMERIC, active INTEGER NOT NULL
);
CREATE INDEX active_alerts ON alerts (camera, zone, kind) WHERE active;
CREATE TABLE outbox (alert TEXT NOT NULL, receiver TEXT NOT NULL, PRIMARY KEY (alert, receiver));
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""


def is_set_up(connection: sqlite3.Connection, path: Path) -> bool:
    """False for an empty file. Raises DataError for another program's, or a newer format."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise DataError(f"{path} is a database, but not a history of nearfar's")
    if version > VERSION:
        raise DataError(f"{path} has history format {version}, and this nearfar reads {VERSION}: upgrade it")
    return bool(tables)


def take_lock(path: Path) -> sqlite3.Connection:
    """Become the history's one watcher, until the result is closed or the process ends in any way.

    The lock is SQLite's own, on an empty file, since that holds on every system and within one process too.
    """
    lock = sqlite3.connect(_lock_path(path), timeout=1, isolation_level=None, check_same_thread=False)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise UsageError(f"another watcher is writing to {path}") from None
        raise
    return lock


def is_locked(path: Path) -> bool:
    try:
        with closing(read_only(_lock_path(path), timeout=0)) as probe:
            probe.execute("SELECT 1 FROM sqlite_master")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def read_only(path: Path, timeout: float = 5) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=timeout)


def _lock_path(path: Path) -> Path:
    return Path(f"{path.resolve()}.lock")
