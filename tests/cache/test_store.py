import os
import random
import shutil
import subprocess
import sys

import pytest

from tilewright.cache.keys import Keys, digest
from tilewright.cache.store import Store

KEY, OTHER = digest("key"), digest("other")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path, 1 << 20)


def test_any_damage_makes_an_entry_missing_until_it_is_written_again(store):
    value = random.Random(0).randbytes(40)
    store.put(KEY, value)
    [entry] = store.entries()
    whole = entry.path.read_bytes()
    flipped = (whole[:n] + bytes([whole[n] ^ 1]) + whole[n + 1 :] for n in range(len(whole)))
    for damaged in [*flipped, *(whole[:n] for n in range(len(whole))), whole + b"\0"]:
        entry.path.write_bytes(damaged)
        assert store.get(KEY) is None
    store.put(KEY, value)
    assert store.get(KEY) == value


def test_a_whole_entry_under_another_name_is_missing(store):
    store.put(KEY, b"one")
    store.put(OTHER, b"two")
    first, second = store.entries()
    contents = first.path.read_bytes(), second.path.read_bytes()
    second.path.write_bytes(contents[0])
    first.path.write_bytes(contents[1])
    assert (store.get(KEY), store.get(OTHER)) == (None, None)


def test_a_folder_that_cannot_be_made_keeps_nothing_and_says_why(tmp_path):
    (tmp_path / "file").touch()
    store = Store(tmp_path / "file", 1 << 20)
    store.put(KEY, b"value")
    assert (store.get(KEY), store.entries(), store.fault()) == (None, [], "Not a directory")


def test_the_least_recently_used_go_first(store):
    store.put(KEY, b"used all along")
    for number in range(100):
        store.put(digest(str(number)), bytes(30_000))
        assert store.get(KEY) is not None
        assert sum(entry.size for entry in store.entries()) <= store.most_bytes
    assert store.get(digest("0")) is None
    assert store.get(digest("99")) is not None


def test_an_entry_that_would_fill_the_cache_displaces_nothing(store):
    store.put(KEY, b"small")
    store.put(OTHER, bytes(store.most_bytes))
    assert (store.get(KEY), store.get(OTHER)) == (b"small", None)


def test_clearing_leaves_what_is_not_ours(store, tmp_path):
    (tmp_path / "ab").mkdir()
    (tmp_path / "ab" / "notes").write_text("mine")
    store.put(KEY, b"value")
    store.clear()
    assert store.entries() == []
    assert (tmp_path / "ab" / "notes").read_text() == "mine"


def test_a_folder_that_is_deleted_while_it_is_listed_has_no_entries(store, monkeypatch):
    store.put(KEY, b"value")
    doomed = store.entries()[0].path.parent
    store.put(OTHER, b"value")
    list_folder = os.scandir

    def delete_and_list(folder):
        if str(folder) == str(doomed):
            shutil.rmtree(doomed)
        return list_folder(folder)

    monkeypatch.setattr(os, "scandir", delete_and_list)
    assert [entry.path.name for entry in store.entries()] == [OTHER[2:]]


def test_clearing_does_not_fail_a_write_that_is_under_way(store, monkeypatch):
    make_folder = os.mkdir

    def make_and_clear(folder, mode):
        make_folder(folder, mode)
        store.clear()

    monkeypatch.setattr(os, "mkdir", make_and_clear)
    assert store.fault() is None
    store.put(KEY, b"value")
    assert store.get(KEY) == b"value"


def test_processes_that_write_evict_and_clear_never_read_a_wrong_entry(tmp_path):
    script = """
import random, sys
from pathlib import Path
from tilewright.cache.keys import digest
from tilewright.cache.store import Store
store, draws = Store(Path(sys.argv[1]), 200_000), random.Random(sys.argv[2])
found = 0
for turn in range(1000):
    key = digest(str(draws.randrange(20)))
    value = store.get(key)
    assert value in (None, key.encode() * 200)
    found += value is not None
    store.put(key, key.encode() * 200)
    if turn % 200 == 199:
        store.clear()
assert found
"""
    processes = [subprocess.Popen([sys.executable, "-c", script, tmp_path, it]) for it in "ab"]
    assert [process.wait() for process in processes] == [0, 0]


def test_only_its_user_can_open_the_cache(store):
    store.put(KEY, b"machine code")
    assert store.entries()[0].path.parents[1].stat().st_mode & 0o077 == 0


def test_owners_share_nothing_and_programs_share_only_tasks():
    mine, other_program, other_owner = Keys("a", "p"), Keys("a", "q"), Keys("b", "p")
    assert len({keys.of_memo("key") for keys in (mine, other_program, other_owner)}) == 3
    assert (
        mine.of_task("f", b"") == other_program.of_task("f", b"") != other_owner.of_task("f", b"")
    )
    assert digest("ab", "c") != digest("a", "bc")
