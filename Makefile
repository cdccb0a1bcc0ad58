# onnxruntime has no build for a later Python.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
# Debian keeps nats-server and ldconfig off an ordinary user's PATH.
export PATH := $(PATH):/usr/sbin:/sbin:$(CURDIR)/.tools/bin
# The tests start hundreds of Python processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run test programs smoke live test-yolo lint generated bench bench-quick load pins

run: .venv/installed
	@scripts/install-programs run
	$(BIN)/cuecard up $(if $(PORT),--port $(PORT))

test:
	@$(MAKE) --no-print-directory --jobs 2 lint programs
	@sync  # While a fresh install is written out, a commit to the store can outlast a lease.
	@# The model processes lower their own priority, so tests at normal priority would starve them.
	nice -n 19 $(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

programs:
	@scripts/install-programs test

smoke: .venv/installed-dev
	docker compose build
	$(BIN)/pytest -m smoke

live: .venv/installed-dev programs
	$(BIN)/pytest -m live

test-yolo: .venv-yolo/installed
	.venv-yolo/bin/pytest -m yolo tests/vision

lint: .venv/installed-dev node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

generated: .venv/installed
	$(BIN)/python -m scripts.reference_pages
	$(BIN)/python -m scripts.dashboards

bench: .venv/installed-dev .venv-pipecat/installed .venv-livekit/installed programs
	$(BIN)/python -m loadtests.benchmarks.overhead
	$(BIN)/python -m loadtests.benchmarks.openai_backend
	$(BIN)/python -m loadtests.benchmarks.latency --pipecat-python .venv-pipecat/bin/python --livekit-python .venv-livekit/bin/python
	$(BIN)/python -m loadtests.benchmarks.latency --turns 48 --scenario loadtests/benchmarks/latency/authored-replies.yaml
	$(BIN)/python -m loadtests.benchmarks.latency --turns 48 --busy-processes 1
	$(BIN)/python -m loadtests.benchmarks.end_of_turn
	$(BIN)/python -m loadtests.benchmarks.safety
	$(BIN)/python -m loadtests.benchmarks.intents
	$(BIN)/python -m loadtests.benchmarks.answers
	$(BIN)/python -m loadtests.benchmarks.spoken_forms
	$(BIN)/python -m loadtests.benchmarks.large_store
	$(BIN)/python -m loadtests.benchmarks.long_conversation
	$(BIN)/python -m loadtests.benchmarks.echo
	$(BIN)/python -m loadtests.benchmarks.spoken_lesson
	$(BIN)/python -m loadtests.benchmarks.face_recognition
	$(BIN)/python -m loadtests.benchmarks.lip_sync
	$(BIN)/python -m loadtests.benchmarks.coverage
	$(BIN)/python -m loadtests.benchmarks.obstacle_avoidance
	$(BIN)/python -m loadtests.benchmarks.robot_commands
	$(BIN)/python -m loadtests.benchmarks.saycan
	$(BIN)/cuecard robot bench
	$(BIN)/python -m loadtests.benchmarks.scenario_compliance

load: .venv/installed-dev .venv-pipecat/installed programs
	$(BIN)/python -m loadtests.benchmarks.capacity --pipecat-python .venv-pipecat/bin/python
	$(BIN)/python -m loadtests.benchmarks.capacity --pipecat-python .venv-pipecat/bin/python --real --sessions 2 4 --pipecat-sessions 2 4 --idle-sessions
	$(BIN)/python -m loadtests.faults
	$(BIN)/python -m loadtests.soak
	$(BIN)/python -m loadtests.soak --real --turns 305
	$(BIN)/python -m loadtests.benchmarks.interfaces

bench-quick: .venv/installed-dev
	$(BIN)/python -m loadtests.benchmarks.latency --turns 8

pins: .venv/installed-dev
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version $(PYTHON_VERSION) \
		--upgrade --no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt package-lock.json | $(BIN)/python
	@echo "Installing Cuecard into .venv; the first time takes a minute or two."
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt package-lock.json | $(BIN)/python
	@echo "Installing Cuecard and its development tools into .venv."
	$(INSTALL) uv
	@# uv is faster than pip, and fills the cache that the installation tests use.
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/installed

node_modules/installed: package-lock.json
	npm ci --silent --ignore-scripts --no-audit --no-fund
	touch $@

.venv-yolo/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-yolo
	.venv-yolo/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,yolo]'
	touch $@

.venv-pipecat/installed .venv-livekit/installed: .venv-%/installed: loadtests/%-requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@
