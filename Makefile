PYTHON ?= python3
VENV ?= .venv
HANDOUT ?= _handout
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
BENCHMARKS := nbs/7_practice/04_benchmarks.ipynb nbs/7_practice/07_speed.ipynb

.PHONY: demo test lint lab book handout export bench

$(VENV)/installed: settings.ini constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dask,book,dev]'
	touch $@

$(VENV)/warm: $(VENV)/installed
	$(BIN)/python -m compileall -q dtlearn
	$(BIN)/dtlearn warm
	touch $@

demo: $(VENV)/warm
	$(BIN)/dtlearn fit dtlearn/data/tables/german_credit.csv --target risk \
	  --ignore personal_status foreign_worker age --algorithm compact --max-leaves 6 --set min_samples_leaf=30

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The kernels are compiled once, beside the linters, and not by each worker. BLAS's idle threads would only spin.
test: $(VENV)/installed
	$(MAKE) --no-print-directory --jobs 2 lint $(VENV)/warm
	OPENBLAS_NUM_THREADS=1 MPLBACKEND=Agg $(BIN)/nbdev-test --n-workers 2
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

# In a container the user is often root, whom Jupyter refuses by default. It still listens on localhost, with a token.
lab: $(VENV)/warm
	$(BIN)/jupyter lab --allow-root nbs/index.ipynb

book: $(VENV)/installed
	@command -v quarto >/dev/null || { \
	  echo "make book needs quarto on the PATH. Install it from https://quarto.org, or run:"; \
	  echo "  micromamba create -n quarto -c conda-forge quarto && micromamba run -n quarto make book"; exit 1; }
	MPLBACKEND=Agg $(BIN)/python nbs/_quarto/build_site.py
	@echo "To read it, with search: $(PYTHON) -m http.server --bind 127.0.0.1 --directory _docs"

handout: $(VENV)/installed
	@test ! -e "$(HANDOUT)" || { echo "$(HANDOUT) exists. Remove it, or run: make handout HANDOUT=another_folder"; exit 1; }
	$(BIN)/python -c 'import sys; from dtlearn.views.handout import write_handout; write_handout("nbs", sys.argv[1])' "$(HANDOUT)"

export: $(VENV)/installed
	$(BIN)/nbdev-export

bench: $(VENV)/installed
	$(BIN)/pip install --quiet -c constraints.txt -e '.[bench]'
	DTLEARN_BENCHMARKS="$(abspath $(DATA))" $(BIN)/jupyter execute --inplace --timeout=-1 $(BENCHMARKS)
