PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo dev test load interop lint bench faults

demo: $(READY)
	$(BIN)/python examples/helpdesk/demo.py

dev: $(READY)
	$(BIN)/nonstick dev examples/helpdesk/desk.py

test: $(READY)
	$(BIN)/pytest -n 4 --dist loadfile -m "not interop and not load"

# Short runs of the fault test and of a rolling restart. Needs redis-server, PostgreSQL and nginx.
load: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile -m load

# The official conformance suite, and other projects' clients and servers. Needs npm and nginx.
interop: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile -m interop --timeout 600

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks

# The long fault test, on each store. Needs redis-server and PostgreSQL.
faults: $(READY)
	$(BIN)/python -m tests.faults --operations 10000

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
