"""When a number is a missing-value code, and when it is a value."""

import numpy as np
import pandas as pd
import pytest

import foreloom as fl
from foreloom.api.jobs.job import Job
from foreloom.api.options.task import FitOptions
from foreloom.core.notice import Caution
from foreloom.tables.parse.missing_values import find_codes

pytestmark = pytest.mark.filterwarnings("ignore::foreloom.ForeloomWarning")
NOISE = np.random.default_rng(0).normal(size=200)


def blanked(values, series=None):
    series = np.zeros(len(values), dtype=np.int64) if series is None else series
    found = find_codes(np.array(values, dtype=float), np.arange(len(values)), series, {}, searching=True)
    return sorted(row for rows in found.values() for row in rows.tolist())


def table_of(**targets):
    return pd.concat(pd.DataFrame({"unique_id": name, "ds": range(len(y)), "y": y}) for name, y in targets.items())


@pytest.mark.parametrize(
    ("history", "value"),
    [
        (15 * NOISE, -99),
        (40 + 40 * np.sin(np.arange(200)) + 4 * NOISE, -99),
        (np.arange(3001, 0, -100), -99),
        ([400, 80, 650, 210], -99),
        (np.tile([94, 97, 99], 20), 999),
        (np.tile([20, 25, 31], 20), 999),
        (np.tile([9, 19], 20), 999),
        (np.repeat([4.5, 6.0], 30), 999),
        (np.tile([4.99, 7.99], 30), 999.99),
        ((30 + 3 * NOISE).round(2), 999.99),
        (800 + 30 * NOISE, 9999),
    ],
)
def test_a_number_that_the_series_could_take_is_a_value(history, value):
    assert blanked([*history, value]) == []


@pytest.mark.parametrize(
    ("history", "code"),
    [
        (315 + NOISE, -99.99),
        (10 + 7 * NOISE, -99),
        (200 * NOISE, -9999),
        (np.maximum(1500 * NOISE, -3), -999),
        (1000 + 300 * NOISE, -200),
        ((15 + 4 * NOISE).round(1), 999.9),
        (15 + 4 * NOISE, 999),
        ((60 + 10 * NOISE).round(), 9999),
        (np.abs(1000 * NOISE), 65535),
    ],
)
def test_a_code_far_from_its_series_is_blank(history, code):
    assert blanked([*history, code, history[0], code, code]) == [200, 202, 203]


def test_no_later_row_and_no_other_series_changes_what_is_blanked():
    rng = np.random.default_rng(0)
    for _ in range(100):
        values = rng.normal(rng.choice([0, 10, 300]), rng.choice([1, 20, 200]), 60).round(rng.integers(3))
        values[rng.choice(60, 8)] = rng.choice([-99, -200, 999, 999.9, 9999], 8)
        whole, end = blanked(values), int(rng.integers(1, 60))
        assert blanked(values[:end]) == [row for row in whole if row < end]
        after_another = blanked([*rng.normal(0, 1e6, 30), *values], np.repeat([0, 1], [30, 60]))
        assert after_another == [row + 30 for row in whole]


def test_a_saved_code_holds_only_in_the_series_that_showed_it(tmp_path):
    first = table_of(small=[*(5 + NOISE), 999, 5], large=900 + 20 * NOISE)
    fl.fit(first, horizon=1, model="naive", save=tmp_path / "a.foreloom")
    model, later = fl.load(tmp_path / "a.foreloom"), table_of(small=[6, 999], large=[880, 999], new=[7, 999])

    def forecasts(table, **options):
        return model.predict(table, **options).set_index("unique_id").forecast.to_dict()

    assert forecasts(later) == {"small": 6, "large": 999, "new": 999}
    assert forecasts(later, missing="none")["small"] == 999
    assert forecasts(table_of(small=[950, 980, 999])) == {"small": 999}


def test_every_blanking_is_a_caution_unless_the_user_asked_for_it():
    table = pd.DataFrame({"y": [*(5 + NOISE), -999], "x": ["broken", *map(str, NOISE)], "z": [*NOISE, -7]})
    job = Job.read(table, FitOptions.gather({"horizon": 1, "missing": "z=-7"}, table))
    job.rows.cells.numbers("z")
    job.schema()
    told = {note.code: isinstance(note, Caution) for note in job.rows.cells.notes()}
    assert told == {"missing-code": True, "stated-code": False, "stray-cells": True}


def test_every_code_in_the_air_quality_file_is_found(real_data):
    table = pd.read_csv(real_data / "as-found/AirQualityUCI.csv", sep=";", decimal=",", nrows=9357).iloc[:, 2:15]
    for _, column in table.items():
        assert blanked(column.to_numpy()) == np.flatnonzero(column == -200).tolist()
