import os

import pytest

from bandit_jax._xla import disk_cache

COMMAND = """
import sys, jax, platformdirs
from bandit_jax.cli import main

platformdirs.user_cache_path = lambda *_, **__: sys.argv[1]
events = []
jax.jit(lambda x: x + 1)(1)
jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
main([*"run --means 0.5,0.4 --policy uniform --horizon 10 --runs 2 --out".split(), sys.argv[2]])
print(*(events.count(f"/jax/compilation_cache/cache_{kind}") for kind in ("hits", "misses")))
"""
CALL = """
import sys, platformdirs, bandit_jax as bj
platformdirs.user_cache_path = lambda *_, **__: sys.argv[1]
print(bj.keep_compiled_programs())
"""
ON = {"JAX_ENABLE_COMPILATION_CACHE": "true"}


@pytest.fixture(autouse=True)
def no_cache_of_the_developers(monkeypatch):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)


def test_a_second_command_compiles_nothing_and_gives_the_same_result(python, tmp_path):
    def run():
        output = python(COMMAND, tmp_path / "cache", tmp_path / "out", **ON).communicate()[0]
        return tuple(map(int, output.split()[-2:]))

    hits, misses = run()
    assert hits == 0 < misses
    assert run() == (misses, 0)
    assert [path.name for path in tmp_path.glob("out/*.nc")] == ["run.nc"]


def test_the_users_own_settings_are_kept_and_an_unwritable_folder_is_no_error(python, tmp_path):
    def folder(default="cache", **settings):
        return python(CALL, tmp_path / default, **settings).communicate()[0].strip()

    (tmp_path / "file").touch()
    assert folder(**ON, JAX_COMPILATION_CACHE_DIR=str(tmp_path / "own")) == str(tmp_path / "own")
    assert folder(JAX_ENABLE_COMPILATION_CACHE="false") == "None"
    assert folder("file/cache", **ON) == "None"
    assert not (tmp_path / "cache").exists()


def test_the_oldest_programs_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "_MOST_BYTES", 25)
    for age, name in enumerate(["b-cache", "c-cache", "a-cache", "notes"]):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    disk_cache._remove_oldest(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"b-cache", "c-cache", "notes"}
