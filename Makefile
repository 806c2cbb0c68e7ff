# Each goal does its own set-up on Debian 12, Ubuntu 24.04 and later.

# The distribution's own Python, since python3-gi is built for no other.
PYTHON = /usr/bin/python3
APT = packaging/apt-install
BIN = .venv/bin
WITH_SYSTEMD = tests/support/with-systemd
LOWEST = build/lowest
# Between them they use every dependency.
LOWEST_TESTS = tests/faults/host/test_odd_hosts.py tests/integration/test_tasks.py \
	tests/systemd/test_service.py tests/ui/test_transcript.py tests/unit/cli/ui/test_drawing.py \
	tests/unit/test_config.py tests/unit/common/test_jsonl.py

SYSTEMD_PACKAGES = python3-gi systemd dbus-user-session util-linux procps
DEB_PACKAGES = build-essential debhelper python3-pip python3-venv
TEST_PACKAGES = $(DEB_PACKAGES) git less lintian man-db openssh-client openssh-server tmux vim zsh \
	python3-lockfile python3-psutil python3-pydbus python3-sdnotify

.PHONY: demo test test-lowest lint soak bench schema screenshot deb clean systemd-packages test-packages
# apt and pip each take one caller at a time.
.NOTPARALLEL:

demo: .venv/.product
	@$(BIN)/acpmuxctl demo

test: test-packages lint test-lowest tests/agents/node_modules/.package-lock.json
	$(WITH_SYSTEMD) $(BIN)/pytest -n 3

test-lowest: test-packages $(LOWEST)/.installed
	$(WITH_SYSTEMD) $(LOWEST)/bin/python -m pytest -n 3 $(LOWEST_TESTS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: systemd-packages .venv/.dev
	$(WITH_SYSTEMD) $(BIN)/python -m tests.faults.soak

bench: systemd-packages .venv/.dev
	$(WITH_SYSTEMD) $(BIN)/python -m tests.bench

schema: .venv/.product
	$(BIN)/python -m acpmuxd.server.schema > docs/acpmux-schema.json

screenshot: .venv/.dev
	$(BIN)/python -m tests.ui.screenshot

deb:
	@$(APT) $(DEB_PACKAGES)
	packaging/build-deb dist

clean:
	rm -rf .venv build dist tests/agents/node_modules

systemd-packages:
	@$(APT) $(SYSTEMD_PACKAGES)

# Node.js from another source brings its own npm, which conflicts with Debian's.
test-packages:
	@$(APT) $(SYSTEMD_PACKAGES) $(TEST_PACKAGES) $$(command -v npm >/dev/null || echo npm)

$(BIN)/pip:
	@$(APT) python3-venv
	$(PYTHON) -m venv --system-site-packages .venv

.venv/.product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.product

# A second venv, with the oldest version of each dependency that pyproject.toml allows.
$(LOWEST)/.installed: pyproject.toml tests/support/lowest_bounds.py
	$(PYTHON) -m venv --clear --system-site-packages $(LOWEST)
	$(PYTHON) tests/support/lowest_bounds.py > $(LOWEST)/constraints.txt
	PIP_CONSTRAINT=$(LOWEST)/constraints.txt $(LOWEST)/bin/pip install --quiet --editable . \
		hypothesis pytest pytest-asyncio pytest-timeout pytest-xdist
	@touch $@

tests/agents/node_modules/.package-lock.json: tests/agents/package-lock.json
	cd tests/agents && npm ci --no-audit --no-fund
