PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
PYTEST := pytest --quiet --numprocesses auto --maxprocesses 8 --dist worksteal --nbmake tests jaxdr notebooks

# Without cached bytecode, each process spends eight seconds more on its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run reproduce reproductions test test-lowest lint bench notebooks docs constraints

run: $(VENV)/.core
	$(BIN)/jaxdr run resonator-capacity

reproduce: $(VENV)/.core
	$(BIN)/jaxdr reproduce

# Copies the results of `make reproduce` into the manual.
reproductions: $(VENV)/.core
	$(BIN)/python docs/reproductions.py runs

test: $(VENV)/.dev
	$(BIN)/$(PYTEST)

# The same tests with every dependency at the lower bound that pyproject.toml states.
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)-lowest
	$(BIN)/uv pip install --quiet --python $(VENV)-lowest --resolution lowest-direct --editable ".[dev]"
	$(VENV)-lowest/bin/$(PYTEST)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The two variables can pin OpenBLAS to slow kernels, which would handicap the peers.
bench: $(VENV)/.bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

# In a container the user is often root. The server still needs its token, and listens locally.
notebooks: $(VENV)/.notebooks
	$(BIN)/jupyter lab --allow-root notebooks

docs: $(VENV)/.docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build
	@echo "Open site/index.html. To search it too, run: $(BIN)/mkdocs serve"

constraints: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet --extra dev --extra docs --universal \
		--python-version 3.11 --no-header --no-annotate -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev $(VENV)/.docs $(VENV)/.notebooks: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable ".[$*]"
	touch $@

# pip, unlike uv, honours a pip configuration that points at a CPU build of PyTorch.
$(VENV)/.bench: $(VENV)/.core
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	touch $@
