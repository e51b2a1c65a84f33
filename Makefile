# Every target sets up what it needs, in .venv/. ARGS goes to the command: make run ARGS="env=chain"
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test lint bench reproduce reference

# Without ARGS: a planner with a model from six tasks in one maze, against the best source-free control.
DEFAULT_RUN := learner=rmax method=model control=true arm=model baseline_arm=rmax \
  env.size=30 eval.episodes=50 tasks.n_heldout=150 tasks.n_validation=5 tuning.trials=3

run: .venv/.run
	$(BIN)/headstart $(or $(ARGS),$(DEFAULT_RUN))

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.dev .venv-peers/.ready
	$(BIN)/python scripts/benchmark_peers.py .venv-peers/bin/python
	$(BIN)/python scripts/benchmark_pixels.py
	$(BIN)/python scripts/benchmark_runs.py
	$(BIN)/python scripts/benchmark_report.py

reproduce: .venv/.dev
	$(BIN)/python scripts/reproduce.py $(ARGS)

reference: .venv/.run
	$(BIN)/python scripts/generate_reference.py

# An environment of another Python version is replaced.
.venv/.created .venv-peers/.created: .python-version
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2> /dev/null || { \
	  echo "make needs Python $(PYTHON_VERSION), and '$(PYTHON)' is missing or older. Install it from python.org, or with"; \
	  echo "'uv python install $(PYTHON_VERSION)' or 'pyenv install $(PYTHON_VERSION)'. If it is not on the PATH, add PYTHON=/path/to/python."; \
	  exit 1; } >&2
	$(PYTHON) -m venv --clear $(@D)
	touch $@

.venv-peers/.ready: .venv-peers/.created scripts/peers/requirements.txt
	.venv-peers/bin/python -m pip install --quiet --disable-pip-version-check --requirement scripts/peers/requirements.txt
	touch $@

.venv/.run: .venv/.created pyproject.toml constraints.txt
	$(INSTALL) --editable .
	touch $@

# box2d-py has no wheel. Its build runs SWIG, which an isolated build cannot take from the environment.
.venv/.dev: .venv/.run
	$(INSTALL) setuptools swig
	PATH="$(CURDIR)/$(BIN):$$PATH" $(INSTALL) --no-build-isolation box2d-py
	$(INSTALL) --editable ".[dev]"
	touch $@
