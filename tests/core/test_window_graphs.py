"""The exportable forms of windows and of the operations under them, against their originals."""

from dataclasses import replace

import numpy as np
import pytest
from tensors import mixed_panel, padded, task_with, tensors_of

from foreloom.core.windows import arrays_graph, batches_graph
from foreloom.core.windows.batches import Windows
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Statistics, volatility


def test_gaps_are_filled_as_a_panel_fills_them():
    panel, origins = mixed_panel()
    found = arrays_graph.carried(padded(panel.target, panel, origins))
    np.testing.assert_array_equal(found, padded(panel.filled, panel, origins))


@pytest.mark.parametrize("span", [1, 48])
def test_volatility_matches(span):
    panel, origins = mixed_panel()
    found = batches_graph.volatility(tensors_of(panel, origins, task_with()), span)
    np.testing.assert_allclose(found[:, 0], volatility(panel, origins, span)[0])


@pytest.mark.parametrize(
    ("settings", "scaling", "periods"),
    [
        ({}, "window", (7,)),
        ({"interpolate": False}, "window", ()),
        ({}, "series", (2, 7)),
        ({"regression": True}, "series", ()),
    ],
)
def test_windows_and_their_scales_match(settings, scaling, periods):
    (panel, origins), task = mixed_panel(), task_with(**settings)
    framing = Framing(task, Statistics.of(panel, task), 20, scaling, periods)
    panel = replace(panel, identities=np.array([1, 0, 3, 9]))  # The second and the last are new.
    batch, scale = Windows.of(panel, framing).gather(origins)
    found, found_scale = batches_graph.gather(framing, tensors_of(panel, origins, task))
    for name, expected in batch._asdict().items():
        np.testing.assert_allclose(getattr(found, name), expected, atol=1e-5, err_msg=name)
    for name in ("level", "scale", "background_level", "background_scale"):
        np.testing.assert_allclose(getattr(found_scale, name)[:, 0], getattr(scale, name), err_msg=name)
