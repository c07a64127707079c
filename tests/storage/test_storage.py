"""Both stores through one interface, and what a SOURCE is taken to hold."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from segmentation import ActionsegError, UsageError
from segmentation.errors import Changed, Missing
from segmentation.storage import open_store, s3
from segmentation.storage.source import listing as source
from segmentation.storage.source import manifest
from segmentation.storage.source.listing import list_source

ODD_NAMES = ["A.MOV", "a b+c%20#d.mp4", "a.mov", "a.mp4", "one/é.mp4", "two/é.mp4"]


def names(place, **options):
    return {recording.name: recording.activity for recording in list_source(place, **options).recordings}


def test_files_round_trip(place):
    store = open_store(place)
    for name in ODD_NAMES:
        store.write(name, name.encode())
    assert sorted(entry[:3] for entry in store.walk()) == [store.stat(name)[:3] for name in ODD_NAMES]
    assert [entry.key for entry in store.walk("one")] == ["one/é.mp4"]
    assert [store.read(name).decode() for name in ODD_NAMES] == ODD_NAMES
    store.delete([*ODD_NAMES, "absent"])
    assert not list(store.walk())
    with pytest.raises(Missing):
        store.read("a.mp4")


def test_reads_at_any_offset(place, monkeypatch):
    monkeypatch.setattr(s3, "BLOCK_BYTES", 10_000)
    rng, store = np.random.default_rng(0), open_store(place)
    store.write("file", data := rng.bytes(55_000))
    with store.open(store.stat("file")) as file:
        for start, size in rng.integers(0, 60_000, (20, 2)).tolist():
            file.seek(start)
            assert file.read(size) == data[start : start + size]


def test_a_replaced_file_is_not_read_as_the_old_one(place):
    store = open_store(place)
    store.write("file", b"old")
    entry = store.stat("file")
    store.write("file", b"newer")
    with pytest.raises(Changed), store.open(entry) as file:
        file.read()


def test_only_one_of_many_swaps_wins(place):
    store = open_store(place)

    def swap(tag, data):
        try:
            return store.swap("head", data, tag=tag) or data
        except Changed:
            return None

    assert swap('"0123"', b"x") is None
    tag = None
    for turn in range(2):
        with ThreadPoolExecutor(6) as threads:
            won = list(filter(None, threads.map(swap, [tag] * 6, [bytes([turn, n]) for n in range(6)])))
        data, tag = store.read_tail("head")
        assert won == [data]


def test_listings_are_paged(prefix):
    store = open_store(prefix)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: store.write(f"{n}.mp4", b""), range(1005)))
    assert len(names(prefix)) == 1005
    store.delete(entry.key for entry in store.walk())
    assert not list(store.walk())


def test_only_videos_count(place):
    store = open_store(place)
    for name in [*ODD_NAMES, ".DS_Store", "._a.mp4", "__MACOSX/a.mp4", ".trash/b.mp4", "a.txt", "a.npy", "a.mp4.json"]:
        store.write(name, b"x")
    assert list(names(place)) == ODD_NAMES
    assert names(f"{place}/", by_folder=True)["two/é.mp4"] == "two"
    assert list(names(f"{place}/one/é.mp4")) == ["é.mp4"]


def test_links_pipes_and_undecodable_names(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.mp4")
    (tmp_path / os.fsdecode(b"caf\xe9.mp4")).touch()
    assert list(names(tmp_path)) == ["caf\\xe9.mp4"]


def test_manifests(tmp_path):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "b.mp4").touch()
    expected = {"a.mp4": "tea", str(tmp_path / "b.mp4"): "milk", "gone.mp4": "tea"}
    pq.write_table(pa.table({"Video": list(expected), "activity": list(expected.values())}), tmp_path / "m.parquet")
    (tmp_path / "m.csv").write_text("Night shift\n\nPath;Activity\n" + "\n".join(map(";".join, expected.items())))
    assert names(tmp_path / "m.csv") == names(tmp_path / "m.parquet") == expected
    assert [bool(r.entry) for r in list_source(tmp_path / "m.csv").recordings] == [True, True, False]
    (tmp_path / "m.csv").write_text("video,activity\na.mp4,tea\na.mp4,milk\n")
    with pytest.raises(ActionsegError, match="row 3"):
        list_source(tmp_path / "m.csv")


def test_full_paths_are_grouped_by_the_folders_that_tell_them_apart(prefix, monkeypatch):
    monkeypatch.setattr(manifest, "_LISTED_FROM", 2)
    store, keys = open_store(prefix), ["tea/day 1/a.mp4", "tea/day 1/b.mp4", "toast/day 1/a.mp4"]
    for key in keys:
        store.write(key, b"x")
    for count, activities in ((3, ["tea", "tea", "toast"]), (2, ["day 1"] * 2)):
        store.write("list.txt", "\n".join(map(store.uri, keys[:count])).encode())
        recordings = list_source(store.uri("list.txt"), by_folder=True).recordings
        assert [recording.activity for recording in recordings if recording.entry] == activities


def test_too_many_videos_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_VIDEOS", 2)
    for name in "abc":
        (tmp_path / f"{name}.mp4").touch()
    with pytest.raises(ActionsegError, match="limit of 2 recordings"):
        list_source(tmp_path)


@pytest.mark.parametrize("location", ["gs://bucket/x", "s3:/bucket", "https://example.com/a.mp4", ""])
def test_other_schemes_are_not_taken_for_folders(location):
    with pytest.raises(UsageError):
        list_source(location)


def test_a_conditional_write_that_meets_another_is_tried_again(prefix, proxy):
    faults = ["conflict"] * 2
    proxy.fault = lambda method, path: faults.pop() if faults and method == "PUT" else None
    open_store(prefix).swap("head", b"first", tag=None)
    assert open_store(prefix).read("head") == b"first" and not faults
