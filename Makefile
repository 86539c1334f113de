DATASET ?= sea
ARGS ?=
PYTHON ?= python3

# uv makes the environment. Where it is missing, it is installed into .uv/.
UV := $(or $(shell command -v uv),$(CURDIR)/.uv/bin/uv)
RUN := $(UV) run --frozen

.PHONY: install replay test test-gpu lint check-wheel benchmark benchmark-accuracy benchmark-forecasting benchmark-gpu benchmark-scale benchmark-serving chaos reproduce

install: | $(UV)
	$(UV) sync --locked

replay: | $(UV)
	$(RUN) driftline replay "$(DATASET)" $(ARGS)

test: | $(UV)
	$(RUN) pytest --numprocesses 3 --dist loadfile $(ARGS)

test-gpu: | $(UV)
	$(RUN) pytest -m gpu --confcutdir tests/gpu tests/gpu $(ARGS)

lint: | $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

check-wheel: | $(UV)
	UV="$(UV)" tests/check_wheel.sh $(ARGS)

benchmark: | $(UV)
	UV="$(UV)" $(RUN) --group peers python -m benchmarks.speed $(if $(DATA),--data "$(DATA)") $(ARGS)

benchmark-accuracy: | $(UV)
	UV="$(UV)" $(RUN) --group peers python -m benchmarks.accuracy "$(DATA)" $(ARGS)

benchmark-forecasting: | $(UV)
	$(RUN) python -m benchmarks.forecasting $(if $(DATA),"$(DATA)") $(ARGS)

benchmark-gpu: | $(UV)
	$(RUN) python -m benchmarks.gpu $(ARGS)

benchmark-scale: | $(UV)
	$(RUN) python -m benchmarks.scale $(ARGS)

benchmark-serving: | $(UV)
	$(RUN) python -m benchmarks.serving "$(DATA)" $(ARGS)

chaos: | $(UV)
	$(RUN) python -m benchmarks.chaos $(ARGS)

reproduce: | $(UV)
	$(RUN) --group peers python -m benchmarks.reproduce $(ARGS)

$(CURDIR)/.uv/bin/uv:
	$(PYTHON) -m pip install --quiet --target .uv uv
