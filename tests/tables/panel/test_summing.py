"""No total that a user asks for is dropped without a word."""

import pandas as pd
import pytest

import foreloom as fl

TABLE = pd.concat(
    pd.DataFrame({"item": item, "category": item // 2, "colour": item % 2, "ds": pd.date_range("2024", periods=60)})
    for item in range(4)
).assign(y=lambda table: 1.0 + table.item)
JOB = {"id": "item", "target": "y", "horizon": 1}


def test_two_levels_are_refused_by_every_verb_and_each_works_alone():
    model = fl.fit(TABLE, model="naive", **JOB)
    for call in (
        lambda total: fl.forecast(TABLE, model="naive", total=total, **JOB),
        lambda total: fl.backtest(TABLE, models=["naive"], total=total, **JOB),
        lambda total: model.predict(TABLE, total=total),
    ):
        with pytest.raises(fl.SettingError, match="once with total='all', and once with total='category'"):
            call(["category", "all"])
    assert model.predict(TABLE, total="all").forecast.tolist() == [10]
    assert model.predict(TABLE, total="category").forecast.tolist() == [3, 7]


def test_a_column_that_another_lies_within_is_said_to_have_no_sums():
    with pytest.warns(fl.ForeloomWarning, match="'category' labels the rows and has no sums of its own"):
        totals = fl.forecast(TABLE, model="naive", total=["category", "item"], **JOB)
    assert totals.forecast.tolist() == [1, 2, 3, 4]


@pytest.mark.filterwarnings("error:total=")
@pytest.mark.parametrize(("total", "sums"), [(["category", "colour"], [1, 2, 3, 4]), (["all", "week"], [10])])
def test_totals_that_cross_each_other_are_combined(total, sums):
    assert fl.forecast(TABLE, model="naive", total=total, **JOB).forecast.tolist() == sums


def test_a_group_called_steps_yields_its_name_to_the_count_of_steps():
    totals = fl.forecast(TABLE.rename(columns={"category": "steps"}), model="naive", total="steps", **JOB)
    assert (totals.steps_.astype(int).tolist(), totals.steps.tolist()) == ([0, 1], [1, 1])
