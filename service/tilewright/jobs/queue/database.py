"""Opens the database, makes its tables, and checks the version of what is stored there."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer

from tilewright.errors import InputError
from tilewright.jobs.queue import faults, internals
from tilewright.settings import Settings

APPLICATION = "tilewright"
# Raise this when a stored task, reply or table changes so that older code would misread it.
FORMAT_VERSION = 1
# Fixed, because DBOS would derive it from the source and strand queued jobs at every upgrade.
APPLICATION_VERSION = f"format-{FORMAT_VERSION}"
_SETUP_LOCK = int.from_bytes(b"tilewrig")
# Of one process. Those beyond the pool are open only while calls are slow.
MOST_CONNECTIONS = 40
_POOL = {"pool_size": 10, "max_overflow": MOST_CONNECTIONS - 10}

metadata = sa.MetaData()
format_table = sa.Table(
    "tilewright_format", metadata, sa.Column("version", sa.Integer, primary_key=True)
)
workers_table = sa.Table(
    "tilewright_workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("cpu", sa.Text, nullable=False),
    sa.Column("alive_until", sa.Double, nullable=False),
)
blobs_table = sa.Table(
    "tilewright_blobs",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("digest", sa.Text, nullable=False, index=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("is_whole", sa.Boolean, nullable=False),
    sa.Column("used_at", sa.Double, nullable=False),
)


def open_database(settings: Settings) -> sa.Engine:
    _make_data_dir(settings.data_dir)
    url = _url(settings)
    engine = _engine(url)
    # Not the URL itself, which can hold a password in several places.
    name = url.database if engine.name == "sqlite" else "at TILEWRIGHT_DATABASE_URL"
    try:
        with engine.begin() as connection:
            _check_format(_set_up(connection), str(name))
        DBOS.migrate(url.render_as_string(hide_password=False))
        internals.read_job_tables(engine)
    except sa.exc.DBAPIError as error:
        message = f"cannot open the database {name}: {error.orig}"
        raise _bad_setting(f"{message}\n{faults.describe(error)}") from None
    if engine.name == "sqlite":
        _let_file_shrink(engine)
    return engine


def give_back_space(engine: sa.Engine) -> None:
    """SQLite's write-ahead log holds deleted jobs, and its size, until it is emptied."""
    if engine.name == "sqlite":
        # Writers wait while this waits for readers, so it soon leaves the work to the next call.
        with closing(sqlite3.connect(str(engine.url.database), timeout=0.05)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def connect(engine: sa.Engine) -> DBOSClient:
    return DBOSClient(
        system_database_engine=engine,
        application_name=APPLICATION,
        serializer=DBOSPortableJSONSerializer(),
        retry_connection_errors=False,
    )


def clock(engine: sa.Engine) -> sa.ColumnElement[float]:
    """Seconds since 1970 by the database, since the hosts' own clocks may disagree."""
    if engine.name == "sqlite":
        return sa.literal_column("((julianday('now') - 2440587.5) * 86400)", sa.Double)
    return sa.literal_column("extract(epoch from clock_timestamp())", sa.Double)


def _make_data_dir(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        message = f"cannot write to {folder}: {error.strerror}"
        raise _bad_setting(f"{message}\nset TILEWRIGHT_DATA_DIR to another folder") from None


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / "jobs.sqlite"))
    text = settings.database_url.get_secret_value()
    if text.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        with suppress(ValueError, sa.exc.ArgumentError):
            url = sa.make_url(text).set(drivername="postgresql+psycopg")
            # Else a cluster that was made in the C locale would answer in bytes.
            return url.update_query_dict({"client_encoding": "utf8"})
    raise _bad_setting(
        "TILEWRIGHT_DATABASE_URL must read postgresql://USER:PASSWORD@HOST:PORT/DATABASE\n"
        "leave it unset for SQLite"
    )


def _engine(url: sa.URL) -> sa.Engine:
    if url.drivername != "sqlite":
        return sa.create_engine(
            url, pool_pre_ping=True, connect_args=_postgres_options(url), **_POOL
        )
    # As DBOS sets up its own SQLite engines, and with WAL, so that readers never wait.
    # A cached statement would keep a copy of its last values, in each connection.
    options = {"timeout": 30, "isolation_level": "IMMEDIATE", "cached_statements": 0}
    engine = sa.create_engine(url, connect_args=options, **_POOL)
    sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _postgres_options(url: sa.URL) -> dict[str, object]:
    """Our defaults, under what the URL or libpq's variables say. Of two `-c`, the later counts."""
    # A host that vanishes inside a transaction must not keep its locks.
    ours = "-c idle_in_transaction_session_timeout=60s"
    theirs = url.normalized_query.get("options", [os.environ.get("PGOPTIONS", "")])
    timeouts = url.normalized_query.get("connect_timeout", [os.environ.get("PGCONNECT_TIMEOUT")])
    return {"options": " ".join([ours, *theirs]), "connect_timeout": timeouts[-1] or 5}


def _let_file_shrink(engine: sa.Engine) -> None:
    """SQLite takes this setting only by writing the file anew, which it then never needs again."""
    # Where the disk has no room for the copy, the next start tries again.
    with suppress(sa.exc.OperationalError), engine.connect() as connection:
        if not connection.exec_driver_sql("PRAGMA auto_vacuum").scalar():
            connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")
            connection.exec_driver_sql("VACUUM")


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")


def _set_up(connection: sa.Connection) -> int:
    """Returns the stored version. Several processes may start on an empty database at once."""
    if connection.dialect.name == "sqlite":
        connection.execute(sa.text("BEGIN IMMEDIATE"))
    else:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SETUP_LOCK)))
    metadata.create_all(connection)
    version: int | None = connection.scalar(sa.select(format_table.c.version))
    if version is None:
        connection.execute(format_table.insert().values(version=FORMAT_VERSION))
    return version or FORMAT_VERSION


def _check_format(version: int, name: str) -> None:
    if version != FORMAT_VERSION:
        raise _bad_setting(
            f"the database {name} holds format {version}, and this release reads format "
            f"{FORMAT_VERSION}\nrun the release that wrote it, or use an empty database"
        )


def _bad_setting(message: str) -> InputError:
    return InputError.at("request", message)
