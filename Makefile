# Needs only Python 3.11 or later. uv goes into .tools/, and the project into .venv/.

PYTHON ?= python3
UV := .tools/uv/bin/uv
RUN := $(UV) run --frozen
export UV_COMPILE_BYTECODE := 1

.PHONY: demo docs test test-integration test-browser lint test-wheel test-lowest

demo: $(UV)
	$(RUN) python examples/tune_gradient_boosting.py

# The manual, as output/site/index.html. It reads the source and imports none of it.
docs: $(UV)
	UV_PROJECT_ENVIRONMENT=.venv-docs UV_COMPILE_BYTECODE=0 NO_MKDOCS_2_WARNING=1 \
		$(RUN) --only-group docs mkdocs build --strict

test: $(UV)
	$(RUN) pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

test-integration: $(UV)
	$(if $(ARGS),,tests/integration/install-postgres)
	$(RUN) --group integration pytest -m integration $(or $(ARGS),tests/integration)

test-browser: $(UV)
	tests/integration/install-chromium
	$(RUN) pytest -m integration tests/bo/test_sharing.py

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

# The built wheel, on the oldest Python that we support, away from the source.
test-wheel: $(UV)
	tests/wheel/run $(abspath $(UV))

# The same, with every dependency at its lower bound. Run it after changing a bound.
test-lowest: $(UV)
	tests/wheel/lowest $(abspath $(UV))

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv
