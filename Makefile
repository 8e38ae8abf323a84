PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(VENV)-uv/bin/uv
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt
PYTEST := pytest --quiet --numprocesses auto --maxprocesses 8 --dist worksteal --nbmake tests jaxdr notebooks

# Without cached bytecode, each process spends eight seconds more on its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run reproduce reproductions test test-all lint bench notebooks docs constraints

run: $(VENV)/.core
	$(BIN)/jaxdr run resonator-capacity

reproduce: $(VENV)/.core
	$(BIN)/jaxdr reproduce

# Copies the results of `make reproduce` into the manual.
reproductions: $(VENV)/.core
	$(BIN)/python docs/reproductions.py runs

test: $(VENV)/.dev
	$(BIN)/$(PYTEST) -m "not slow"

test-all: $(VENV)/.dev
	$(BIN)/$(PYTEST)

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

constraints: | $(BIN)/python
	$(UV) pip compile pyproject.toml --quiet --extra dev --extra docs --universal --upgrade \
		--no-header --no-annotate -o constraints.txt

$(UV):
	$(PYTHON) -m venv $(VENV)-uv
	$(VENV)-uv/bin/python -m pip install --quiet uv

# uv finds or fetches that Python. It is not yet 3.15, for which h5py has no build.
$(BIN)/python: | $(UV)
	$(UV) venv --quiet --clear --python $(shell cat .python-version) $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev $(VENV)/.docs $(VENV)/.notebooks: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@

# Without the constraints, since Numba needs an older NumPy.
$(VENV)/.bench: $(VENV)/.core
	$(UV) pip install --quiet --python $(BIN)/python --editable ".[bench]"
	touch $@
