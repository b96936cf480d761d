import os
from pathlib import Path

import pytest
from hypothesis import settings

if os.environ.get("PYTEST_XDIST_WORKER"):  # One thread each, or the workers' thread pools fight for the cores.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

settings.register_profile("repeatable", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def real_data():
    if "FORELOOM_DATA" not in os.environ:
        pytest.skip("FORELOOM_DATA does not name the folder of real data")
    return Path(os.environ["FORELOOM_DATA"])


@pytest.fixture(autouse=True)
def simple_auto(request, monkeypatch):
    """Most tests leave the model at its default and are about something else, so `auto` keeps to its quick members."""
    if not request.node.get_closest_marker("full_auto"):
        from foreloom.models import baselines
        from foreloom.models.auto import spec as auto
        from foreloom.models.linear import ridge

        quick = (baselines.SeasonalNaive(), baselines.Naive(), ridge.Ridge())
        monkeypatch.setattr(auto, "candidates", lambda: quick)
