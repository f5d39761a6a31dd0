# The steps of .ci/run and their order. The test suite is the longest, so the others yield to it.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.ONESHELL:
.SILENT:
unexport MAKEFLAGS MAKELEVEL

STEPS := setup packages demo test humble kilted robot installs lint aarch64
.PHONY: all $(STEPS)
all: test packages humble kilted robot installs lint aarch64

step = trap 'echo "== $@: status $$? after $$SECONDS s"' EXIT;

APT := chromium chromium-driver cmake g++ iproute2 python3-cv-bridge python3-opencv python3-pil \
  python3-tqdm python3-venv

packages:
	$(step)
	if ! dpkg --status $(APT) >/dev/null 2>&1; then
	  apt-get update -qq
	  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
	    -o Dpkg::Options::=--force-unsafe-io $(APT) >/dev/null
	fi

setup:
	$(step) make --silent setup

# Before the tests, which then find the training kernels compiled.
demo: setup
	$(step) .ci/isolated make --silent demo

test: demo packages
	$(step) .ci/vision_msgs make --silent test

lint: setup
	$(step) nice make --silent lint

humble:
	$(step) nice .ci/stack humble 3.10 test/test_kernels_*.py test/test_{encodings,ground}.py

kilted:
	$(step) nice .ci/stack kilted 3.12 test/test_kernels_*.py \
	  test/test_{encodings,ground,segmenter_node,camera_changes,nav2,trainer_node}.py

robot: demo packages
	$(step) nice .ci/robot

installs: demo
	$(step) nice .ci/installs

aarch64: test
	$(step) .venv/bin/python .ci/aarch64.py
