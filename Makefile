# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bundled-runs

demo: .venv/installed
	$(BIN)/confusion-atlas demo $(ARGS)

test: .venv/installed-dev browser lint
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/installed-dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent lint

# Rebuilds the run that the demo opens with. DATA is CIFAR-100 as an image folder.
DATA ?= cifar100
RUN := data/runs/cifar100-convnet
bundled-runs: .venv/installed
	$(BIN)/confusion-atlas train --data $(DATA) --out build/convnet
	rm -rf $(RUN)
	$(BIN)/confusion-atlas analyze --model confusion_atlas.training.networks:convnet --checkpoints build/convnet \
		--data $(DATA) --max-samples 20000 --out $(RUN)
	$(BIN)/confusion-atlas taxonomy $(RUN)
	rm -r $(RUN)/thumbnails $(RUN)/.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable '.[dev]'
	touch $@ .venv/installed

node_modules: package-lock.json
	npm ci --silent
	touch $@

.PHONY: browser
browser: .venv/installed-dev
	command -v chromium || $(BIN)/playwright install --with-deps chromium
