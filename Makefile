PYTHON ?= python3
BIN := .venv/bin
# One process more than two cores, since many tests wait for a server.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile
WARM_UP := $(BIN)/python -c "from streamnb.runtime.warm_up import warm_up; warm_up()"
KERNELS := tests/features tests/models tests/core/test_classes.py tests/core/test_labels.py
SERVERLESS := tests/core tests/features tests/models \
	tests/log tests/monitoring tests/runtime tests/store tests/transport/files \
	tests/transport/mapping $(addprefix tests/test_,classifier.py config.py events.py invariants.py layout.py) \
	--ignore-glob 'tests/monitoring/test_page*' --ignore tests/store/test_released.py

.PHONY: install demo quick test test-debezium lint benchmark

install: .venv/installed
	$(BIN)/python -m streamnb.runtime.warm_up

demo: .venv/installed
	@$(BIN)/streamnb demo

quick: .venv/installed-test
	$(WARM_UP)
	$(PYTEST) $(SERVERLESS)

# Kernels are compiled side by side: ours, ours with bounds checks, and those of the releases.
# The tests of kernels run with the checks, and all others without.
test: .venv/installed-test
	$(BIN)/python -m compileall -q streamnb
	$(WARM_UP) & NUMBA_BOUNDSCHECK=1 $(WARM_UP) & $(BIN)/python -m tests.released & \
	$(BIN)/python -m tests.broker; wait
	NUMBA_BOUNDSCHECK=1 $(PYTEST) $(KERNELS)
	$(PYTEST) $(addprefix --ignore ,$(KERNELS))

# It needs PostgreSQL's server, and fetches Kafka Connect and Debezium with Maven.
test-debezium: .venv/installed-test
	$(BIN)/python -m tests.broker
	$(BIN)/python -m tests.debezium
	$(BIN)/pytest tests/transport/kafka/change_feed.py

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/installed-benchmark
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[test,$*]"
	@touch $@ .venv/installed
