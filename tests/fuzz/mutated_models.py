"""Model files, damaged as bytes or changed and given a checksum that matches, and then loaded and used."""

import copy
import functools
import re
from pathlib import Path

import numpy as np
from mutation import mutate_bytes
from samples import SHOP_ROLES, hold_back, quick, shops

import foreloom as fl
from foreloom.core.storage import read_container, write_container

HISTORY, FUTURE = hold_back(shops(100), 3)
FITS = [
    ("ridge", {"holidays": "DE", "closed": "XNYS", "timezone": "Europe/Berlin", "clean": "clip,log", "max_age": 10**6}),
    ("ridge", {"horizon": 0, "seeds": 2}),
    ("auto", {"set": quick("lightgbm", members="seasonal-naive,mean,lightgbm", weights="1,1,1"), "total": "week"}),
    ("lightgbm", {"set": quick("lightgbm", leaf_rows=5)}),
    ("ets", {"set": {"estimated": 0}}),
    ("tft", {}),
    ("transformer-lstm", {}),
    ("fedformer", {}),
]
VALUES = [
    *(None, True, 0, 1, -1, 2, 7, 48, 4096, 10**4, 2 * 10**4, 10**9, 2**62, 10**30, 0.5, 1e308, float("nan")),
    *("", "y", "month", "number", "known", "1s", "10:00", "Nowhere/Land"),
    *([], [0], [10**9], ["y"], [[]], {}, {"time": "y"}),
]


@functools.cache
def saved(i):
    name, options = FITS[i]
    fl.fit(HISTORY, **{"horizon": 3, "model": name, "set": quick(name), "save": f"{i}"} | SHOP_ROLES | options)
    return Path(f"{i}").read_bytes(), *read_container(Path(f"{i}"), "model", 1)


def places(value):
    for key in value if isinstance(value, dict) else range(min(len(value), 2)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def change_content(content, rng):
    parent, key = rng.choice(list(places(content)))
    if rng.random() < 0.1:
        del parent[key]
    elif isinstance(parent[key], list) and rng.random() < 0.5:
        parent[key] = rng.choice([parent[key][::-1], parent[key][1:], parent[key] * 2, parent[key] * 3000])
    else:
        alike = [each for each in VALUES if type(each) is type(parent[key])]
        parent[key] = copy.deepcopy(rng.choice(alike if alike and rng.random() < 0.7 else VALUES))


def change_array(arrays, rng):
    texts = [name for name in arrays if arrays[name].dtype == np.uint8]
    name = rng.choice(sorted(texts if texts and rng.random() < 0.5 else arrays))
    array = arrays.pop(name)
    if name in texts and (spots := list(re.finditer(rb"-?[\d.]+", text := array.tobytes()))):
        spot, number = rng.choice(spots), rng.choice([b"0", b"1", b"-1", b"-99", b"999999", b"2000000000", b"nan", b""])
        text = rng.choice([text[: spot.start()] + number + text[spot.end() :]] * 3 + [mutate_bytes(text, rng)])
        arrays[name] = np.frombuffer(text, np.uint8)
    elif rng.random() < 0.9:
        flat, wild = array.ravel(), np.full(array.shape, rng.choice([0, -1, np.nan, np.inf, 1e30, 2.0**62]))
        shapes = [flat[:1], flat[1:], flat[None], array.T, np.tile(flat, 2), np.empty((10**12, 0))]
        arrays[name] = rng.choice([*shapes, *[wild.astype(array.dtype)] * 4, array.astype(rng.choice("?bqef"))])


def attempt(rng):
    data, content, arrays = copy.deepcopy(saved(rng.randrange(len(FITS))))
    if (kind := rng.random()) < 0.1:
        Path("model").write_bytes(mutate_bytes(data, rng))
    else:
        for _ in range(rng.choice([1, 1, 1, 2])):
            change_content(content, rng) if kind < 0.65 else change_array(arrays, rng)
        write_container(Path("model"), "model", 1, content, arrays)
    model = fl.load("model")
    repr(model), model.leaderboard
    forecast = model.predict(HISTORY, FUTURE if not model.task.regression else None)
    assert np.isfinite(forecast.forecast).all()
