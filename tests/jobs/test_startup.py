"""Bad settings and foreign data stop a server or a worker with a message."""

import re
from pathlib import Path

import pytest

from tilewright.errors import InputError
from tilewright.jobs import startup
from tilewright.jobs.queue.database import FORMAT_VERSION, format_table, open_database
from tilewright.settings import Limits, Settings


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CONCURRENCY", "many")
    with pytest.raises(InputError, match=r"TILEWRIGHT_CONCURRENCY: .*integer"):
        startup.read_settings()


def test_a_newer_format_is_refused(tmp_path):
    settings = Settings(data_dir=tmp_path)
    with open_database(settings).begin() as connection:
        connection.execute(format_table.update().values(version=FORMAT_VERSION + 1))
    message = f"holds format {FORMAT_VERSION + 1}, and this release reads format {FORMAT_VERSION}"
    with pytest.raises(InputError, match=message):
        open_database(settings)


def test_a_file_that_is_no_database_is_refused(tmp_path):
    (tmp_path / "jobs.sqlite").write_text("not a database, though long enough for a header")
    with pytest.raises(InputError, match="cannot open the database"):
        open_database(Settings(data_dir=tmp_path))


def test_a_data_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="TILEWRIGHT_DATA_DIR"):
        open_database(Settings(data_dir=tmp_path / "file/data"))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://user:secret@/jobs?host={folder}",
        "postgresql://user@/jobs?host={folder}&password=secret",
        "postgresql://user:secret@localhost:port/jobs",
        "mysql://user:secret@/jobs",
    ],
)
def test_a_bad_database_url_is_refused_without_its_password(tmp_path, url, caplog):
    settings = Settings(data_dir=tmp_path, database_url=url.format(folder=tmp_path))
    with pytest.raises(InputError, match="TILEWRIGHT_DATABASE_URL") as refusal:
        open_database(settings)
    assert "secret" not in str(refusal.value) + caplog.text


def test_the_manual_lists_every_setting_and_limit():
    manual = (Path(__file__).parents[2] / "docs/deployment.md").read_text()
    listed = set(re.findall(r"^\| `([A-Z_]+)` \|", manual, re.MULTILINE))
    assert listed == {name.upper() for name in Settings.model_fields | Limits.model_fields}
