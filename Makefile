PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-versions check proto clean

demo: $(VENV)/.installed
	@$(BIN)/karmada-sched demo

test: $(VENV)/.installed-test
	$(BIN)/pytest $(ARGS)

# The quick tests, on the newest Python that setup.cfg declares and with its lowest dependencies.
# They are those of the code that leans most on other libraries. ARGS goes to tox.
QUICK = $(addprefix tests/karmada_sched/,framework kube member model rpc services) \
	tests/karmada_sched/cli/test_commands.py tests/stored
test-versions: $(VENV)/.installed-dev
	$(BIN)/tox -e py313,lowest $(ARGS) -- $(QUICK)

# Lint, types and layers, each in its own tox environment.
check: $(VENV)/.installed-dev
	$(BIN)/tox -e lint,types,layers

proto: $(VENV)/.installed-dev
	$(BIN)/tox -e proto

clean:
	rm -rf $(VENV) .tox build dist *.egg-info

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
