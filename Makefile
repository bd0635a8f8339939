# Each command makes the virtual environment that it needs.
PYTHON ?= python3
EXTRAS_demo =
EXTRAS_test = [all,test,lint]
EXTRAS_docs = [docs]
EXTRAS_benchmarks = [all,benchmarks]

.PHONY: demo test lint lowest benchmarks reference docs
.PRECIOUS: .venv-%/installed

demo: .venv-demo/installed
	.venv-demo/bin/python -m donkey run csv2sql.properties
	@cat out/employee-insert.sql

test: .venv-test/installed
	.venv-test/bin/python -m pytest -n auto $(ARGS)

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

# A job of each format, on the oldest version of each library that setup.cfg allows.
lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/python -m pip install --quiet uv
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest --resolution lowest-direct \
		--editable '.[all]'
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest hypothesis openpyxl psutil pytest
	.venv-lowest/bin/python -m pytest -q $(or $(ARGS),tests/testing tests/files tests/test_demos.py)

reference: .venv-test/installed
	.venv-test/bin/python docs/make_reference.py
	.venv-test/bin/python docs/make_picture.py

docs: .venv-docs/installed
	.venv-docs/bin/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs
	@echo "Open build/docs/index.html"

benchmarks: .venv-benchmarks/installed
	.venv-benchmarks/bin/python -m benchmarks $(ARGS)

.venv-%/installed: setup.cfg
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable '.$(EXTRAS_$*)'
	touch $@
