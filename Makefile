# Each target installs what it needs into .venv first. Only that step uses the network.
PYTHON ?= python3
VENV := .venv
# uv is several times quicker, where it is there.
ifneq ($(shell command -v uv),)
INSTALL := uv pip install --quiet --python $(VENV)
else
INSTALL := $(VENV)/bin/pip install --quiet --disable-pip-version-check
endif

# The venv brings its own ROS, whose libraries must not mix with those of a sourced one.
ifdef ROS_DISTRO
unexport AMENT_PREFIX_PATH LD_LIBRARY_PATH PYTHONPATH RMW_IMPLEMENTATION ROS_DISTRO
endif

.PHONY: setup demo test lint

setup: $(VENV)/installed

demo: setup
	$(VENV)/bin/plor demo

test: setup
	.ci/isolated $(VENV)/bin/python -m pytest

lint: setup
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy

$(VENV)/installed: setup.py
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e ".[ros,test,lint]"
	touch $@
