PYTHON ?=
# Live tests mostly wait, so there are far more workers than cores.
WORKERS ?= 16
VERSIONS ?= redis-6.2 redis-7.0 redis-7.2 redis-7.4 redis-8.8 valkey-9.1
OWN_VERSIONS := redis-7.2 redis-7.4 redis-8.8 valkey-9.1
SEED ?= 1
HISTORIES ?= 2000
RUNS ?= 2000
EPISODES ?= 50
MODE ?= alerts
MINUTES ?= 30
FUZZ_SECONDS ?= 30
FUZZ_TARGETS ?= replies config recordings pastes inventory logs admin

BIN := .venv/bin
VENV := .venv/.installed
# The tests start redismon hundreds of times, and each would compile it anew.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(PATH):$(CURDIR)/$(BIN)

.PHONY: help demo test test-quick test-live test-own-versions test-versions test-container test-chart test-systemd histories paging chaos healthy deadlines bench soak churn recordings screenshot fuzz lint live-tools test-tools own-servers
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-18s %s\n", $$1, $$2}' Makefile

demo: $(VENV) ## Break a real replication link and watch redismon catch it
	@scripts/need redis-server
	@$(BIN)/redismon demo

test: test-quick test-live ## Run every test

test-quick: $(VENV) ## Run the tests that need no server
	@scripts/need promtool
	$(BIN)/pytest -q -n auto --maxprocesses 4 --ignore tests/live --ignore tests/integration

test-live: test-tools ## Run the tests on real servers and a real Prometheus
	$(BIN)/pytest -q -n $(WORKERS) -m "not own_version" tests/live tests/integration

test-own-versions: own-servers ## Run the live tests that are about one server version; needs micromamba
	$(BIN)/pytest -q -n $(WORKERS) -m own_version tests/live

test-versions: test-own-versions ## Run tests/live on each server in VERSIONS
	@scripts/test-versions "$(VERSIONS)" $(BIN)/pytest -q -n $(WORKERS) -m "not own_version" tests/live

test-container: live-tools ## Build the image with buildah and test it; needs root
	@scripts/test-container $(BIN)/pytest -q tests/container/image.py

test-chart: live-tools ## Test the Helm chart on a real Kubernetes API server; needs micromamba
	@scripts/need helm kube-apiserver etcd promtool
	$(BIN)/pytest -q tests/chart/rendered.py tests/chart/installed.py

test-systemd: $(VENV) ## Run the unit under a real systemd, in QEMU; needs root
	@scripts/test-systemd $(BIN)/pytest -q tests/systemd/unit.py

histories: $(VENV) ## Check the core on HISTORIES random histories of simulated servers, drawn from SEED
	HISTORIES=$(HISTORIES) HISTORIES_SEED=$(SEED) $(BIN)/pytest -q -n auto --timeout 0 tests/histories

paging: $(VENV) ## Check the paging invariant on RUNS random runs of the daemon, drawn from SEED
	PAGING_RUNS=$(RUNS) PAGING_SEED=$(SEED) $(BIN)/pytest -q -n auto --timeout 0 tests/paging

chaos: $(VENV) ## Score the alerts, or MODE=gate, advice, mutate or outcomes, on EPISODES of random faults drawn from SEED
	@programs=$$(scripts/need-servers $(VERSIONS)) && \
		$(BIN)/python -m tests.chaos --mode $(MODE) --seed $(SEED) --episodes $(EPISODES) $(OPTIONS) $$programs

healthy: $(VENV) ## Watch healthy workloads for MINUTES, and fail for any page
	@programs=$$(scripts/need-servers $(VERSIONS)) && \
		$(BIN)/python -m tests.chaos.outcomes.healthy --seed $(SEED) --minutes $(MINUTES) $(OPTIONS) $$programs

deadlines: live-tools ## Time how soon each incident fires with default settings
	@$(BIN)/python -m tests.live.deadlines

bench: live-tools ## Measure the cost of watching, of each command and of each route; 25 minutes
	@scripts/need prometheus-redis-exporter
	@$(BIN)/python -m tests.bench.benchmark $(PARTS)

soak: live-tools ## Watch load, restarts and failovers for 20 minutes
	@$(BIN)/python -m tests.bench.soak

churn: live-tools ## Change a tenth of 1,000 listed targets every 10 s, for 11 minutes
	@$(BIN)/python -m tests.bench.churn

recordings: live-tools ## Record each incident again, for the demo and the quick tests
	@$(BIN)/python -m tests.live.recordings

screenshot: live-tools ## Take the manual's picture of the status page
	@scripts/need chromium
	@$(BIN)/python -m tests.integration.screenshot

fuzz: $(VENV) ## Fuzz each parser in FUZZ_TARGETS for FUZZ_SECONDS
	@$(BIN)/pip install -q --disable-pip-version-check atheris==3.0.0
	@for target in $(FUZZ_TARGETS); do \
		echo "Fuzzing $$target"; \
		nice $(BIN)/python -m tests.fuzz $$target $(FUZZ_SECONDS) || exit; \
	done

lint: $(VENV) ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

live-tools: $(VENV)
	@scripts/need redis-server redis-cli cc haproxy

test-tools: live-tools
	@scripts/need prometheus promtool prometheus-alertmanager amtool prometheus-redis-exporter git chromium systemd-analyze busybox

own-servers: live-tools
	@scripts/need-servers $(OWN_VERSIONS) > /dev/null

$(VENV): pyproject.toml
	@scripts/make-venv "$(PYTHON)"
	@touch $@
