PYTHON ?= python3
BIN := .venv/bin
OUT ?= pages.csv
MINUTES ?= 30

.PHONY: install browser harvest demo lint test bench soak lock

# All but the browser's features works without it, so a failure here is not the end.
install: .venv/.installed
	-@scripts/system-packages.sh browser

browser:
	scripts/system-packages.sh browser

# The shell reads URL and OUT from the environment, so that no character in them needs quoting.
unexport URL
harvest: export HARVEST_URL := $(value URL)
harvest: export HARVEST_OUT := $(value OUT)
harvest: .venv/.installed
	@test -n "$$HARVEST_URL" || { echo "Usage: make harvest URL=https://example.org" >&2; exit 2; }
	-@if printf %s "$$HARVEST_URL" | grep -Eiq '; *(javascript|columns *=[^;]*(image|pdfa|all))'; \
		then scripts/system-packages.sh browser; fi
	@$(BIN)/marshal-crawl harvest "$$HARVEST_URL" -o "$$HARVEST_OUT"

demo: .venv/.installed
	@$(BIN)/marshal-crawl demo

lint: .venv/.tests-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint browser
	scripts/system-packages.sh test
	scripts/verapdf.sh
	$(BIN)/pytest -q -n 3

# ONLY=harvest runs one benchmark.
bench: .venv/.bench-installed browser
	scripts/system-packages.sh bench
	$(BIN)/python -m benchmarks $(ONLY)

soak: .venv/.tests-installed browser
	$(BIN)/python -m benchmarks.soak --minutes $(MINUTES)

lock: .venv/.installed
	$(BIN)/pip install -q uv
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra all pyproject.toml -o requirements.txt
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--group test -c requirements.txt -o requirements-test.txt
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--group bench -c requirements.txt -c requirements-test.txt -o requirements-bench.txt

.venv/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt
	$(BIN)/pip install -q --no-deps -e .
	$(BIN)/python -m compileall -q marshal_crawl
	@touch $@

.venv/.tests-installed: .venv/.installed requirements-test.txt
	$(BIN)/pip install -q -r requirements-test.txt
	@touch $@

.venv/.bench-installed: .venv/.tests-installed requirements-bench.txt
	$(BIN)/pip install -q -r requirements-bench.txt
	@touch $@
