# Each target first installs what it lacks, into the user's cache folder where it can.

toolchain := scripts/toolchain.sh
cargo := $(toolchain) exec cargo
toolchain_bin := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/braid/toolchain/bin
# Installs the Python tools on first use, and stands for their folder.
python_bin = "$$(scripts/python-env.sh checks $$(cat scripts/requirements.txt))"
# Only a release build of the page makes this file.
page := dist/index.html.gz
node_modules := e2e/node_modules/.package-lock.json

export BRAID_DIST := $(CURDIR)/dist
# Last, so that it only supplies what the system lacks, such as bubblewrap.
export PATH := $(PATH):$(toolchain_bin)

.PHONY: run build dev package test test-rust test-formats test-browser lint soak test-live eval bench bench-peers
.PHONY: test-cluster bench-machines bench-page bench-library test-package toolchain test-tools bench-tools
.NOTPARALLEL:

run: build
	target/release/braid serve $(ARGS)

build: toolchain $(page)
	$(cargo) build --locked --release -p braid

dev: toolchain
	$(toolchain) exec scripts/dev.sh $(ARGS)

package: build
	scripts/package.sh

test: test-rust test-formats test-browser

# This also builds target/debug/braid and the scripted model, which the other tests use.
test-rust: test-tools $(page)
	$(cargo) test --locked --workspace
	$(cargo) test --locked --workspace --tests -- --ignored mcp::the_reference_server

test-formats: test-rust
	$(python_bin)/python scripts/check_api.py target/debug/braid
	$(python_bin)/python scripts/check_sdks.py target/debug/examples/scripted-model

test-browser: test-rust
	BRAID_BIN=target/debug/braid BRAID_SCRIPTED_MODEL=target/debug/examples/scripted-model \
		PYTHON=$(python_bin)/python npm --prefix e2e test

# Starts a cluster, unless BRAID_TEST_CONTEXT names one of your kubeconfig's, and BRAID_TEST_IMAGE an image with git.
test-cluster: toolchain $(page)
	$(cargo) test --locked --workspace --no-run
	$(if $(BRAID_TEST_CONTEXT),,scripts/cluster.sh with target/debug/braid) $(cargo) test --offline --workspace --tests -- \
		--ignored --test-threads 1 machines::cluster:: $(if $(BRAID_TEST_CONTEXT),--skip ::own::)

# The packaged binary must hold its page, and work away from the checkout.
test-package: package
	tar -xzf target/package/braid-[0-9]*.tar.gz -C target/package
	scripts/smoke.sh target/package/braid-[0-9]*/braid $(python_bin)/python

lint: test-tools
	scripts/packages.sh shellcheck:shellcheck
	$(cargo) fmt --all --check
	$(cargo) clippy --locked --workspace --all-targets -- -D warnings
	$(cargo) clippy --locked -p braid-frontend --target wasm32-unknown-unknown -- -D warnings
	RUSTDOCFLAGS="-D warnings" $(cargo) doc --locked --workspace --no-deps
	shellcheck .ci/run $$(git ls-files '*.sh')
	$(python_bin)/ruff check --config scripts/pyproject.toml scripts bench
	$(python_bin)/ruff format --config scripts/pyproject.toml --check scripts bench
	$(python_bin)/mypy --config-file scripts/pyproject.toml scripts bench
	npm --prefix e2e run lint

soak: toolchain
	BRAID_SOAK_KILLS=200 $(cargo) test --locked --workspace --test main -- --nocapture --test-threads 1 soak::

test-live: toolchain
	$(toolchain) exec scripts/live/test.sh

# Without `--model` in ARGS, this starts the small model.
eval: toolchain
	$(cargo) build --locked -p braid
	$(if $(findstring --model,$(ARGS)),,scripts/live/with-model.sh 8192) python3 -m bench.eval $(ARGS)

bench: bench-tools
	$(toolchain) exec python3 -m bench.alone $(ARGS)

bench-peers: bench-tools test-tools
	bench/peers.sh $(ARGS)

bench-machines: bench-tools
	scripts/cluster.sh with target/release/braid python3 -m bench.machines

bench-page: bench-tools test-tools
	npm --prefix e2e run bench

bench-library: toolchain
	$(cargo) run --locked --release -p braid-engine --example features
	$(cargo) run --locked --release -p braid-workspace --example measure

bench-tools: toolchain $(page)
	$(cargo) build --locked --release -p braid -p braid-testkit --bin braid --example scripted-model

toolchain:
	@$(toolchain) install
	@$(toolchain) extras

test-tools: toolchain $(node_modules)
	-@scripts/packages.sh chromium:chromium nginx:nginx git:git python3-venv openssl:openssl procps:ps \
		pre-commit:pre-commit openssh-client:ssh-keygen openssh-server:sshd firefox-esr:firefox-esr \
		webkit2gtk-driver:WebKitWebDriver xvfb:Xvfb

$(node_modules): e2e/package-lock.json
	@scripts/packages.sh npm:npm
	npm --prefix e2e ci

$(page): $(shell find frontend shared style -type f) Trunk.toml Cargo.toml Cargo.lock
	$(toolchain) page
