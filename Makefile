PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest
OLDEST_TESTS ?= tests/tables tests/cli tests/core tests/models/neural tests/store tests/report/test_figures.py \
	tests/search/test_tuning.py tests/test_contract.py::test_a_saved_model_reloads_to_the_same_forecast

.PHONY: demo test lint wheel fuzz oldest setup

demo: .venv/.product
	$(BIN)/foreloom backtest examples/generated_shops.csv --id shop --target sales --known promo --horizon 14 --model auto --model ridge --budget 15
	$(BIN)/foreloom forecast examples/generated_shops.csv --id shop --target sales --known promo --horizon 14 --budget 15

test: setup
	$(BIN)/pytest -q -n auto

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel: setup
	$(BIN)/python .ci/check_wheel.py

fuzz: setup
	$(BIN)/python tests/fuzz/run.py tables 0 6000
	$(BIN)/python tests/fuzz/run.py models 0 6000

# Every dependency at its lower bound. PyPI's PyTorch for Linux brings gigabytes of CUDA, so the environment borrows
# from PYTHON: name one that has a CPU build of the oldest PyTorch.
oldest:
	$(PYTHON) -m venv --system-site-packages $(OLDEST)
	sed -En '/^dependencies/,/^]/s/ *"(.*)>=([^,"]*).*/\1==\2/p' pyproject.toml > $(OLDEST)/pins.txt
	$(OLDEST)/bin/pip install -qq --no-compile -r $(OLDEST)/pins.txt -e . hypothesis polars psutil pytest
	$(OLDEST)/bin/python .ci/check_wheel.py
	$(OLDEST)/bin/pytest -q -k "not chronos2" $(OLDEST_TESTS)

setup: .venv/.installed

# PyTorch goes in first, so that development always has the pinned release.
.venv/.product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python .ci/install_torch.py
	$(BIN)/pip install -e .
	touch $@

.venv/.installed: .venv/.product
	$(BIN)/pip install -qq -e ".[dev]"
	touch $@
