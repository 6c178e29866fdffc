import errno
import gzip
import os
import stat
import zipfile

import numpy as np
import pytest
import xarray

import bandit_jax as bj
from bandit_jax._support.files import replacing

GRID = {"K": [0.55, 3], "kind": ["007", "$b$"]}
MEASURED = {"measures": ["right", "last", "pulls"], "keep_runs": True}


@pytest.mark.parametrize("options", [{}, {"bound": None, "names": None}, {"grid": GRID}, MEASURED])
def test_a_file_round_trips_twice(make, tmp_path, options):
    original = result = make(["é", "NA"], **options)
    for _ in range(2):
        result.save(tmp_path / "result.nc")
        result = bj.load(tmp_path / "result.nc")
        xarray.testing.assert_identical(result.data, original.data)
        assert repr(result) == repr(original)
    assert [path.name for path in tmp_path.iterdir()] == ["result.nc"]


def test_other_files_are_refused(make, tmp_path):
    path, result = tmp_path / "result.nc", make()
    with pytest.raises(FileNotFoundError, match="no file or folder"):
        bj.load(path)
    with pytest.raises(FileNotFoundError, match="not a sweep's store"):
        bj.load(tmp_path)
    result.save(path)
    for content in (path.read_bytes()[:3000], b"policy,regret\n", b""):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            bj.load(path)
    for data, message in [
        (xarray.Dataset({"rain": ("day", [1.0])}), "not a bandit_jax result"),
        (result.data.drop_vars("final_bound"), "not a bandit_jax result"),
        (result.data.drop_vars("final_regret").assign_attrs(format_version=99), "upgrade"),
    ]:
        data.to_netcdf(path, engine="h5netcdf")
        with pytest.raises(ValueError, match=message):
            bj.load(path)


@pytest.fixture
def saved(make, tmp_path):
    make(grid=GRID).save(path := tmp_path / "result.nc")
    return path


def test_any_flipped_bit_is_refused(saved):
    content, rng = saved.read_bytes(), np.random.default_rng(0)
    grid_value = content.index(np.float64(0.55).tobytes()) + 6
    for place in [grid_value, *range(56), *range(-90, 0), *rng.integers(len(content), size=200)]:
        changed = bytearray(content)
        changed[place] ^= 1 << rng.integers(8)
        saved.write_bytes(changed)
        with pytest.raises(ValueError, match="damaged"):
            bj.load(saved)


def test_any_zeroed_block_is_refused_before_hdf5_reads_it(saved, monkeypatch):
    monkeypatch.setattr(xarray, "load_dataset", lambda *_, **__: pytest.fail("HDF5 may hang"))
    content = saved.read_bytes()
    for start in [*range(0, len(content), 512), len(content) - 512]:
        if any(block := content[start : start + 512]):
            saved.write_bytes(content[:start] + bytes(len(block)) + content[start + 512 :])
            with pytest.raises(ValueError, match="damaged"):
                bj.load(saved)


def test_xarray_reads_our_file_and_we_read_its_copy(saved, tmp_path):
    data = xarray.load_dataset(saved)
    xarray.testing.assert_identical(data, bj.load(saved).data)
    data.to_netcdf(tmp_path / "copy.nc")
    xarray.testing.assert_identical(data, bj.load(tmp_path / "copy.nc").data)


def test_the_ending_of_a_csv_chooses_its_compression(make, tmp_path):
    for name in ("x.csv", "x.csv.gz", "x.csv.zip"):
        make().to_csv(tmp_path / name)
    plain = (tmp_path / "x.csv").read_bytes()
    assert gzip.decompress((tmp_path / "x.csv.gz").read_bytes()) == plain
    assert zipfile.Path(tmp_path / "x.csv.zip", "x.csv").read_bytes() == plain


def test_a_file_is_flushed_before_it_takes_its_name_and_its_folders_after(tmp_path, monkeypatch):
    path, flushed = tmp_path / "new" / "file", []
    monkeypatch.setattr(
        os, "fsync", lambda fd: flushed.append((os.fstat(fd).st_ino, path.exists()))
    )
    with replacing(path) as temporary:
        temporary.write_text("whole")
    file, folder, parent = (each.stat().st_ino for each in (path, path.parent, tmp_path))
    assert flushed == [(file, False), (folder, True), (parent, True)]


def test_a_failed_write_keeps_the_old_file_and_names_it(make, saved, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*result\.nc"):
        make().save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


def test_replacing_keeps_a_link_and_the_permissions(make, saved, tmp_path):
    saved.chmod(0o600)
    (link := tmp_path / "latest.nc").symlink_to(saved)
    make().save(link)
    assert link.is_symlink()
    assert (bj.load(saved).grid, stat.S_IMODE(saved.stat().st_mode)) == ([], 0o600)


def test_only_a_file_is_replaced(make, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(OSError, match="not a file"):
            make().to_csv(path)
