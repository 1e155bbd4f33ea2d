"""Our shards, against the zarr library and against damage."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import zarr

from gigactf.errors import StoreError
from gigactf.grid import Window
from gigactf.shards import ShardedArray, sweep


def filled(folder, shape=(37, 50), dtype="uint16", skip=()):
    """An array whose edges cut chunks and shards, and its values. The chunks `skip` are never written."""
    array = ShardedArray(str(folder), shape, dtype, (8, 6), (2, 3), "stamp", fill=7)
    values = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    array.create(unit="px")
    for block in Window.of(shape).split(16, 18):
        places = list(block.tiles(8, 6))
        with array.shard_of(*places[0]).writing() as writer:
            writer.note = {"chunks": len(places)}
            for place in places:
                chunk = values[Window.tile(*place, 8, 6).slices]
                if place in skip:
                    chunk[:] = 7
                else:
                    writer.put(place, chunk)
    return array, values


@pytest.mark.parametrize("shape", [(37, 50), (37, 50, 5), (1, 1), (16, 18)])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint64"])
def test_zarr_reads_what_we_write(tmp_path, shape, dtype):
    array, values = filled(tmp_path, shape, dtype, skip=[(1, 1)])
    theirs, window = zarr.open_array(tmp_path, mode="r"), Window(5, 4, 30, 41).clip(Window.of(shape))
    assert (theirs.dtype, theirs.chunks[:2], theirs.shards[:2]) == (dtype, (8, 6), (16, 18))
    assert theirs.attrs["unit"] == "px" and ShardedArray.open(str(tmp_path)) == array
    np.testing.assert_array_equal(theirs[:], values)
    np.testing.assert_array_equal(array.read(Window.of(shape)), values)
    if window.area:
        np.testing.assert_array_equal(theirs[window.slices], array.read(window))


def test_not_computed_differs_from_the_fill_value(tmp_path):
    array, _ = filled(tmp_path, skip=[(0, 0), (0, 1)])
    with array.shard_of(0, 0).writing(keep=True) as writer:
        writer.put((0, 1), np.full((8, 6), 7))
    shard = array.shard_of(0, 0)
    assert shard.get((0, 0)) is None and (shard.get((0, 1)) == 7).all()


def test_adding_a_chunk_keeps_the_others_and_adding_none_keeps_the_file(tmp_path):
    array, values = filled(tmp_path, skip=[(1, 1)])
    inode = (tmp_path / "c.0.0").stat().st_ino
    with array.shard_of(0, 0).writing(keep=True):
        pass
    assert (tmp_path / "c.0.0").stat().st_ino == inode
    values[8:16, 6:12] = 3
    with array.shard_of(0, 0).writing(keep=True) as writer:
        writer.put((1, 1), values[8:16, 6:12])
    np.testing.assert_array_equal(zarr.open_array(tmp_path, mode="r")[:], values)


def test_every_flipped_byte_and_every_cut_is_noticed(tmp_path):
    array, values = filled(tmp_path, (9, 7), "uint8")
    path = Path(array.shard_of(0, 0).path)
    whole = path.read_bytes()
    assert array.shard_of(0, 0).verified_note() == {"chunks": 4}
    for position in range(len(whole)):
        for damaged in (whole[:position], whole[:position] + bytes([whole[position] ^ 0x80]) + whole[position + 1 :]):
            path.write_bytes(damaged)
            assert array.shard_of(0, 0).verified_note() is None
            try:
                np.testing.assert_array_equal(array.read(Window(0, 0, 9, 7)), values)  # only the note was hit
            except StoreError as error:
                assert "damaged" in str(error)


def test_zarr_notices_damage_too(tmp_path):
    filled(tmp_path)
    data = bytearray((tmp_path / "c.0.0").read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "c.0.0").write_bytes(data)
    with pytest.raises(ValueError, match="checksum"):
        zarr.open_array(tmp_path, mode="r")[:]


def test_the_shards_of_another_run_are_absent(tmp_path):
    other = replace(filled(tmp_path)[0], stamp="stamp2")
    assert other.shard_of(0, 0).verified_note() is None and (other.read(Window(0, 0, 9, 9), strict=False) == 7).all()
    with pytest.raises(StoreError, match="another run"):
        other.read(Window(0, 0, 9, 9))


def test_a_failed_write_changes_nothing(tmp_path):
    array, _ = filled(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(KeyboardInterrupt), array.shard_of(0, 0).writing() as writer:
        writer.put((0, 0), np.zeros((8, 6)))
        raise KeyboardInterrupt
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_sweep_takes_only_our_files(tmp_path):
    for name in ("c.0.0", ".1f.gigactf-partial.0", "c.0.0.bak", ".notes", "zarr.json"):
        (tmp_path / name).touch()
    sweep(str(tmp_path), shards=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".notes", "c.0.0", "c.0.0.bak", "zarr.json"]
    sweep(str(tmp_path), shards=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".notes", "c.0.0.bak", "zarr.json"]
