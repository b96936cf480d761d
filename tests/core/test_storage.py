import numpy as np
import pytest

from foreloom.core.errors import FileError
from foreloom.core.storage import read_container, replacing, write_container


@pytest.fixture
def path(tmp_path):
    write_container(tmp_path / "m", "model", 1, {"horizon": 24}, {"w": np.arange(6.0).reshape(2, 3).T})
    return tmp_path / "m"


def test_a_container_gives_back_what_was_stored_and_is_readable_by_others(path, tmp_path):
    content, arrays = read_container(path, "model", 1)
    assert content == {"horizon": 24}
    assert arrays["w"].tolist() == [[0, 3], [1, 4], [2, 5]]
    (tmp_path / "plain").touch()
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[:-8],
        lambda b: b[:-1] + b"\1",
        lambda b: b.replace(b": 24", b": 25"),
        lambda b: b"",
        lambda b: b"a,b\n1,2\n",
    ],
    ids=["truncated", "array altered", "setting altered", "empty", "another kind of file"],
)
def test_damage_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(FileError, match="damaged or is not a foreloom model"):
        read_container(path, "model", 1)


def test_a_newer_format_is_refused_with_the_fix(path):
    write_container(path, "model", 2, {}, {})
    with pytest.raises(FileError, match=r"format 2.*upgrade"):
        read_container(path, "model", 1)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    before = path.read_bytes()
    with pytest.raises(FileError, match="No space"), replacing(path) as scratch:
        scratch.write_bytes(b"half")
        raise OSError(28, "No space left on device")
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
