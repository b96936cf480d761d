"""Files whose checksums match, and whose contents do not."""

import re
import tracemalloc

import numpy as np
import pytest
from samples import SHOP_ROLES, quick, shops

import foreloom as fl
from foreloom.core.storage import read_container, write_container


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m"
    settings = quick("lightgbm", members="ridge,lightgbm,tft", weights="1,1,1") | quick("tft")
    fl.fit(shops(), horizon=3, model="auto", set=settings, save=path, **SHOP_ROLES)
    return lambda: read_container(path, "model", 1)


def assert_refused(folder, content, arrays, cause):
    """tracemalloc sees NumPy's memory. PyTorch's is guarded by the allowance that the message names."""
    write_container(folder / "m", "model", 1, content, arrays)
    tracemalloc.start()
    try:
        with pytest.raises(fl.FileError, match=cause):
            fl.load(folder / "m")
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (("settings", "tft.width"), 10**9, "'width' cannot be"),
        (("settings", "tft.width"), 4096, "more weights than it holds"),
        (("settings", "tft.layers"), 10**6, "'layers' cannot be"),
        (("settings", "ridge.lookback"), 10**9, "'lookback' cannot be"),
        (("task", "horizon"), 10**9, "'horizon' cannot be"),
        (("task", "horizon"), 10**4, "'intervals/offsets' does not match"),
        (("task", "gap"), 10**9, "gap cannot be"),
        (("task", "quantiles"), np.linspace(0.1, 0.9, 10**4).tolist(), "'intervals/offsets' does not match"),
        (("task", "seasons"), [7] * 10**4, "'seasons' cannot be"),
        (("task", "seasons"), [10**30], "seasons cannot be"),
        (("task", "columns", 1, "levels"), 10**12, "inputs are not those of its table"),
        (("schema", "calendar", "step"), 10**30, "'step' cannot be"),
        (("schema", "calendar", "closed"), [10**12], "do not fit their cycle"),
        (("schema", "calendar", "zone"), "Nowhere/Land", "no time zone"),
        (("schema", "features"), ["(weekday)"] * 10**4, "calendar inputs"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_absurd_size_is_refused_before_it_is_allocated(place, value, cause, parts, tmp_path):
    content, arrays = parts()
    parent = content
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    assert_refused(tmp_path, content, arrays, cause)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("seen", lambda array: np.empty((10**12, 0)), "damaged"),
        ("signed", lambda array: array[:2], "'signed' does not match"),
        ("model/0/model/weights", lambda array: array[:, 1:], "damaged"),
        ("model/0/model/statistics/mean", lambda array: array[:1], "damaged"),
        ("intervals/offsets", lambda array: array * np.nan, "not finite"),
        ("shape", lambda array: array[:-1], "damaged"),
        ("shape", lambda array: array * np.nan, "not finite"),
        ("copula/own", lambda array: array[1:], "damaged"),
        ("copula/shared", lambda array: -array * np.nan, "damaged"),
        ("copula/shares", lambda array: np.tile(array, 2), "damaged"),
        ("copula/loadings", lambda array: array[:0], "damaged"),
    ],
)
def test_an_array_that_cannot_be_is_refused_by_load(name, change, cause, parts, tmp_path):
    content, arrays = parts()
    assert_refused(tmp_path, content, arrays | {name: change(arrays[name])}, cause)


@pytest.mark.parametrize("line", ["num_leaves=2000000000", "left_child=0", "right_child=-999", "split_feature=99999"])
def test_trees_that_would_crash_or_hang_lightgbm_never_reach_it(line, parts, tmp_path):
    content, arrays = parts()
    text = re.sub(rf"\n{line.partition('=')[0]}=-?\d+", f"\n{line}", arrays["model/1/model/centre"].tobytes().decode())
    arrays["model/1/model/centre"] = np.frombuffer(text.encode(), np.uint8)
    assert_refused(tmp_path, content, arrays, "trees are malformed")


def test_a_tensor_that_claims_more_bytes_than_the_file_has_is_refused(tmp_path):
    header = b'{"w":{"dtype":"F64","shape":[1000000000000],"data_offsets":[0,8000000000000]}}'
    (tmp_path / "m").write_bytes(len(header).to_bytes(8, "little") + header + bytes(8))
    with pytest.raises(fl.FileError, match="damaged"):
        fl.load(tmp_path / "m")
