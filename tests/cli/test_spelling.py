"""Each front end spells an option in its own way."""

import pytest

import foreloom as fl
from foreloom.core.notice import Notice, worded
from foreloom.report.command_line import as_flag


@pytest.mark.parametrize(
    ("names", "keyword", "flags"),
    [(("a", "b c"), "id=['a', 'b c']", "--id a --id 'b c'"), (("2020",), "id='2020'", "--id 2020")],
)
def test_an_option_with_several_values_can_be_pasted_into_either(names, keyword, flags):
    notice = Notice("advice", "`id={names}`", names=names)
    assert (notice, worded(notice, as_flag)) == (keyword, flags)


def test_a_placeholder_is_bare_and_a_users_word_in_capitals_is_quoted():
    assert Notice("advice", "`figures=DIR` `id={name}`", name="SKU") == "figures=DIR id='SKU'"


@pytest.mark.parametrize(
    ("options", "keyword", "flag"),
    [
        ({"adaptive_rate": 2}, "adaptive_rate= cannot be 2", "--adaptive-rate cannot be 2"),
        ({"max_age": -1}, "max_age= cannot be -1", "--max-age cannot be -1"),
        ({"models": {1, None}}, "is not a model", "is not a model"),
        ({"fitted": "m", "horizon": None, "models": "ridge"}, "model= does not apply", "--model does not apply"),
        ({"horizon": None}, "horizon= is required", "--horizon is required"),
    ],
)
def test_an_invalid_option_is_named_as_its_user_typed_it(options, keyword, flag):
    with pytest.raises(fl.SettingError, match=keyword) as raised:
        fl.backtest("absent.csv", **{"horizon": 1} | options)
    assert flag in worded(raised.value.notice, as_flag)
