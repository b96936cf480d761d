PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint setup

demo: setup
	$(BIN)/foreloom backtest examples/generated_shops.csv --id shop --target sales --known promo --horizon 14 --model auto --model ridge --budget 15
	$(BIN)/foreloom forecast examples/generated_shops.csv --id shop --target sales --known promo --horizon 14 --budget 15

test: setup
	$(BIN)/pytest -q -n auto

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: .venv/.installed

# PyTorch goes in first, so that development always has the pinned release.
.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -qq torch==2.13.0
	$(BIN)/pip install -qq -e ".[dev]"
	touch $@
