"""Opening an archive, and its transactions."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sqlalchemy import URL, Connection, Table, create_engine, event, inspect, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from pipeline.archive import schema
from pipeline.archive.entries import Day, Home

if TYPE_CHECKING:
    from pipeline.archive.history import History

FILE_NAME = "archive.sqlite"
_PATIENCE_SECONDS = 60
# Any number, as long as every writer takes the same.
_WRITERS_LOCK = 0x7265647761746368


class ArchiveError(Exception):
    """The archive cannot be opened, read or written. The text says why, in a user's terms."""


class Archive:
    """One database. Any number of threads and processes may use it."""

    def __init__(self, place: Path | str, *, create: bool = True, live: bool = True) -> None:
        """`place` is a SQLite file or a PostgreSQL URL. A new archive that is not `live` never ages."""
        if isinstance(place, Path):
            self.name, self._engine = str(place), _sqlite(place, create, live)
        else:
            self.name, self._engine = _postgresql(place)
        try:
            self.live = self._prepare(create, live)
        except BaseException:
            self.close()
            raise

    @classmethod
    def in_folder(cls, folder: Path, *, create: bool = True) -> Self:
        return cls(folder / FILE_NAME, create=create)

    def _prepare(self, create: bool, live: bool) -> bool:
        with self.reading() as connection:
            found = _about(connection)
        if found is None and not create:
            raise ArchiveError(f"there is no archive in {self.name}")
        if found is None or found.version < schema.version():
            with self.writing() as connection:
                # Another process may have been first.
                if (found := _about(connection)) is None:
                    schema.create(connection, live)
                    return live
                if found.version < schema.version():
                    schema.migrate(connection, found.version)
        if found.version > schema.version():
            raise ArchiveError(f"{self.name} was written by a newer redwatch; upgrade this one")
        return bool(found.live)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise ArchiveError(f"cannot use the archive {self.name}: {cause}") from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction. Writers take turns."""
        with self.reading() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
            yield connection
            connection.commit()

    def scrub(self, thoroughly: bool) -> None:
        """Clears deleted rows out of the files. Only `thoroughly` reaches copies left by moving rows."""
        with self.reading() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            if connection.dialect.name == "sqlite":
                if thoroughly:
                    connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            elif thoroughly:
                connection.execute(text(f"VACUUM {', '.join(schema.metadata.tables)}"))

    def history(self, key: str, earliest: datetime | None = None) -> "History":
        """One key's past. Nothing from before `earliest` can be read through it."""
        from pipeline.archive.history import History

        return History(self, key, earliest)

    def homes(self, key: str | None = None) -> list[Home]:
        """Every key in order, or just this one."""
        query = select(schema.homes).order_by(schema.homes.c.key)
        with self.reading() as connection:
            rows = connection.execute(query if key is None else query.where(schema.homes.c.key == key))
            return [self.home_of(row, datetime.now(UTC)) for row in rows]

    def keys_with_alerts(self) -> set[str]:
        shifted = select(schema.shifts.c.key).where(schema.shifts.c.shifted)
        with self.reading() as connection:
            return set(connection.scalars(select(schema.incidents.c.key).union(shifted)))

    def home_of(self, row: Any, wall: datetime) -> Home:
        now = row.latest or wall
        if self.live:
            # Old readings that were sent lately are as young as their sending.
            now = wall if now >= row.stored else min(now + (wall - row.stored), wall)
        return Home(row.key, row.timezone, row.labels, row.latest, now)

    def day(self, day: date) -> list[Day]:
        """The figures of every numeric variable of every key, on one day in UTC."""
        days, variables = schema.days.c, schema.variables.c
        columns = variables.key, variables.name, variables["class"], variables.unit
        query = select(*columns, days.day, days.mean, days.least, days.most, days.night).where(
            days.variable == variables.id, days.day == day, ~variables.nominal
        )
        with self.reading() as connection:
            return [Day(*row) for row in connection.execute(query.order_by(variables.key, variables.name))]


def upsert(connection: Connection, table: Table, rows: Sequence[dict[str, Any]], keep: Any = ()) -> None:
    """Adds rows. Where one is there already, it is replaced but for the columns in `keep`."""
    if not rows:
        return
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects.sqlite import insert
    else:
        from sqlalchemy.dialects.postgresql import insert  # type: ignore[assignment]
    statement, keys = insert(table), table.primary_key.columns.keys()
    changes = {name: statement.excluded[name] for name in rows[0] if name not in keys and name not in keep}
    connection.execute(statement.on_conflict_do_update(index_elements=keys, set_=changes), rows)


def _about(connection: Connection) -> Any:
    if not inspect(connection).has_table(schema.about.name):
        return None
    return connection.execute(select(schema.about.c.version, schema.about.c.live)).one()


def _sqlite(file: Path, create: bool, live: bool) -> Any:
    try:
        is_new = not file.exists()
        if is_new and not create:
            raise ArchiveError(f"there is no archive in {file.parent}")
        if is_new:
            file.parent.mkdir(parents=True, exist_ok=True)
            # It tells when people are at home. A replay's is as open as the events beside it.
            os.close(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600 if live else 0o666))
    except OSError as error:
        raise ArchiveError(f"cannot use the archive {file}: {error.strerror}") from None
    # With no isolation level, the driver leaves it to `writing` to begin a transaction.
    options = {"timeout": _PATIENCE_SECONDS, "isolation_level": None}
    engine = create_engine(URL.create("sqlite", database=str(file)), connect_args=options)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.execute("PRAGMA secure_delete = ON")
        if is_new and live:
            _switch_to_wal(connection)

    return engine


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """Here SQLite does not wait for another writer's lock, since it already holds a reader's."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _postgresql(address: str) -> tuple[str, Any]:
    try:
        url = make_url(address)
        name = url.set(query={}).render_as_string(hide_password=True)
        options = {"connect_timeout": 10, "options": "-c timezone=UTC"}
        options = {option: value for option, value in options.items() if option not in url.query}
        url = url.set(drivername="postgresql+psycopg")
        return name, create_engine(url, pool_pre_ping=True, connect_args=options)
    except (ArgumentError, ValueError):
        raise ArchiveError("the archive's `url` must be like postgresql://user@host:5432/database") from None
    except ImportError:
        raise ArchiveError("PostgreSQL needs its driver: pip install 'redwatch[postgresql]'") from None
