# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-installs quick lint reproduce bundled-runs

demo: .venv/installed
	$(BIN)/confusion-atlas demo $(ARGS)

test: .venv/installed-dev browser lint
	npm run --silent test
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

test-slow: .venv/installed-dev browser
	$(BIN)/pytest -n 2 --dist worksteal -m slow $(ARGS)

test-installs: .venv/installed-dev node_modules browser
	$(BIN)/pytest -m installs $(ARGS)

QUICK := graphs statistics score_curves changes cause_power metadata tables arrays figures
quick: .venv/installed-dev node_modules
	npm run --silent test
	$(BIN)/pytest -q $(QUICK:%=tests/test_%.py) $(ARGS)

# mypy takes longer than all the others, so they run beside it.
lint: .venv/installed-dev node_modules
	$(MAKE) --no-print-directory --jobs=2 lint-types lint-python lint-scripts

.PHONY: lint-types lint-python lint-scripts
lint-types:
	$(BIN)/mypy

lint-python:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache

lint-scripts:
	mkdir -p build && $(BIN)/python -m confusion_atlas_app.schema > build/schema.mjs
	npm run --silent lint

# DATA is CIFAR-100 as an image folder, or else the name that torchvision downloads.
DATA ?= cifar100

reproduce: .venv/installed-dev browser
	$(BIN)/python benchmarks/reproduce.py --data $(DATA) $(ARGS)

# Rebuilds the runs that the demo opens with. The transformer's is the reproduction's.
CNN := data/runs/cifar100-convnet
TRANSFORMER := data/runs/cifar100-transformer
bundled-runs: .venv/installed-dev browser
	$(BIN)/confusion-atlas train --data $(DATA) --out build/convnet
	$(BIN)/python benchmarks/reproduce.py --data $(DATA) --claims 4
	rm -rf $(CNN) $(TRANSFORMER)
	$(BIN)/confusion-atlas analyze --model confusion_atlas.training.networks:convnet --checkpoints build/convnet \
		--data $(DATA) --max-samples 20000 --out $(CNN)
	cp -r build/papers/runs/transformer $(TRANSFORMER)
	for run in $(CNN) $(TRANSFORMER); do $(BIN)/confusion-atlas taxonomy $$run && rm -r $$run/thumbnails $$run/.lock || exit; done
	$(BIN)/python data/banking77/build.py
	$(BIN)/python data/findings/build.py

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
	command -v chromium-headless-shell || command -v chromium || $(BIN)/playwright install --with-deps chromium
