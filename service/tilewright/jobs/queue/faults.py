"""Why the database failed, in words for a client and for the log."""

import sqlite3

import sqlalchemy as sa

_UNAVAILABLE = "the database is unavailable\ntry again soon"
_FULL = "the database's disk is full\nfree some space on it"
_DAMAGED = (
    "the database is damaged\nrestore it, or start with an empty one: it holds nothing but jobs"
)
_READ_ONLY = "the database is read-only\ncheck its permissions and its disk"
_DISK_FAULT = "the database cannot read or write its disk\ncheck the disk, its space and its quota"
# By SQLite's primary result code, and by PostgreSQL's SQLSTATE.
_CAUSES: dict[int | str | None, str] = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_ERROR: _DAMAGED,  # A table or a column is missing.
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_IOERR: _DISK_FAULT,
    "53100": _FULL,
    "XX001": _DAMAGED,
    "XX002": _DAMAGED,
    "42P01": _DAMAGED,
    "42703": _DAMAGED,
    "25006": _READ_ONLY,
    "58030": _DISK_FAULT,
}


def describe(error: sa.exc.SQLAlchemyError) -> str:
    cause = getattr(error, "orig", None)
    if code := getattr(cause, "sqlite_errorcode", None):
        return _CAUSES.get(code & 0xFF, _UNAVAILABLE)
    return _CAUSES.get(getattr(cause, "sqlstate", None), _UNAVAILABLE)


def for_log(error: Exception) -> dict[str, str]:
    """The driver's own words. SQLAlchemy's add the statement's values, which are users' texts."""
    return {"error": str(getattr(error, "orig", None) or error)}
