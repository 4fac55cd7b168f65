PYTHON ?= python3
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

PYTEST := $(VENV)/bin/pytest --quiet --tb=short
RACES := --set races=on --set any_writer=scatter
SIMULATED := test-gfx1100 test-gfx942
SUITES := test-unit $(SIMULATED) test-sm_90 test-host test-devices test-product test-tensorflow

.PHONY: $(SUITES) test-card test-newest-jax run build wheel sdk docs test lint fuzz bench-main-loops
.PHONY: test-stand-in nvidia-kit test-wheel
.PHONY: test-tensorflow-wheels bench-tensorflow
.PHONY: bench bench-gpu bench-shapes sanitize sanitize-address sanitize-thread
.DELETE_ON_ERROR:

build: $(VENV)/.installed build/build.ninja
	$(VENV)/bin/cmake --build build
	@$(call link_loader,$(VENV))

# Puts the adapter's loader in an environment's tensorflow-plugins, as installing the wheel does.
link_loader = plugins=$$(echo $1/lib/python3*/site-packages)/tensorflow-plugins && \
  mkdir -p $$plugins && ln -sf $(CURDIR)/build/native/lib/libkermes_loader.so $$plugins

run: build
	$(VENV)/bin/python tools/demo.py

# Two at a time, each printed whole when it ends.
test: build
	$(MAKE) --jobs=2 --keep-going --output-sync --no-print-directory $(SUITES)

# Each of these runs on what was last built.
test-unit:
	KERMES_CACHE_DIR=off $(VENV)/bin/ctest --test-dir build --output-on-failure

test-product:
	$(PYTEST) tests/plugin tests/cli tests/runtime tests/counts tests/sim

# The second run is of the algorithms that cards use, at sizes that only the host has time for.
test-host:
	KERMES_BACKEND=host $(PYTEST) tests/ops --device-kind=host
	KERMES_BACKEND=host KERMES_LAPACK=off $(PYTEST) --device-kind=host -m "large and not lapack" \
	  $(patsubst %,tests/ops/test_%.py,linalg hard_matrices)

# With the platform allocator each buffer is an allocation, so the simulator sees every overrun. Only
# a scatter's equal indices may race.
# `make test-gfx1201` does the same on any other card.
$(sort $(SIMULATED) $(filter test-gfx%,$(MAKECMDGOALS))): test-%:
	KERMES_BACKEND=amd KERMES_ALLOCATOR=platform $(VENV)/bin/kermes sim $* $(RACES) -- \
	  $(PYTEST) tests/ops --device-kind=$* -m "not large"

# Programs for several devices: on the host, on cards that are linked, and on cards that are not.
ON_CARDS = KERMES_BACKEND=amd KERMES_ALLOCATOR=platform $(VENV)/bin/kermes sim $1:$2 $(RACES) -- \
  $(PYTEST) --device-kind=$1 -m "not large"
test-devices:
	KERMES_BACKEND=host KERMES_HOST_DEVICES=8 $(PYTEST) tests/devices --device-kind=host
	$(call ON_CARDS,gfx942,2) tests/devices
	$(call ON_CARDS,gfx1100,3 --set peers=none) tests/devices/test_collectives.py

# NVIDIA's back end, with a stand-in for the driver that interprets PTX: a part of the suite, or all.
ON_STAND_IN := KERMES_BACKEND=nvidia KERMES_ALLOCATOR=platform \
  LD_LIBRARY_PATH=$(CURDIR)/build/sim/nvidia/stand-in $(PYTEST) --device-kind=sm_ -m "not large"
test-sm_90:
	$(ON_STAND_IN) $(patsubst %,tests/ops/test_%.py,elementwise reductions dot)
test-stand-in: build
	$(ON_STAND_IN) tests/ops

# What bench/nvidia.py needs on a machine that has JAX and no network.
nvidia-kit: wheel
	$(VENV)/bin/pip download --quiet --only-binary :all: --dest dist \
	  "$$(grep ^pytest requirements-dev.txt)"

# The interpreter's tests again, on one card for each instruction set.
test-families: build
	EVERY_FAMILY=1 build/tests/sim_isa_test

# tests/ops on a real AMD card, for those who have one.
test-card: build
	KERMES_BACKEND=amd $(PYTEST) tests/ops --device-kind=gfx

# The host's suite and JAX's features again, with the newest JAX that the package index has.
NEWEST := build/newest-jax
test-newest-jax: build
	$$($(VENV)/bin/python tools/toolchain.py python)/bin/python -m venv $(NEWEST)
	$(NEWEST)/bin/pip install --quiet --upgrade jax pytest scikit-build-core \
	  --requirement examples/requirements.txt
	$(NEWEST)/bin/pip install --quiet --no-build-isolation --config-settings wheel.cmake=false --editable .
	KERMES_BACKEND=host $(NEWEST)/bin/pytest --quiet --tb=short tests/ops \
	  $(patsubst %,tests/plugin/test_%.py,features ffi interchange platform profiler)
	KERMES_BACKEND=host KERMES_HOST_DEVICES=8 $(NEWEST)/bin/pytest --quiet --tb=short tests/devices

# Other libraries, beside XLA:CPU, in an environment of their own. `make test-libraries JAX=0.10.2`
# takes another JAX than the newest that Flax imports. ARGS go to pytest.
JAX := 0.12.1
LIBRARIES := build/libraries-$(JAX)
.PHONY: test-libraries
test-libraries: export PYTHONDONTWRITEBYTECODE =
test-libraries: build $(LIBRARIES)/.installed
	$(LIBRARIES)/bin/pytest --quiet --tb=short tests/libraries $(ARGS)

$(LIBRARIES)/.installed: tests/libraries/requirements.txt | $(VENV)/.installed
	$$($(VENV)/bin/python tools/toolchain.py pytorch)/bin/python -m venv --system-site-packages $(LIBRARIES)
	$(LIBRARIES)/bin/pip install --quiet --no-compile jax==$(JAX) scikit-build-core --requirement $<
	$(LIBRARIES)/bin/pip install --quiet --no-build-isolation --config-settings wheel.cmake=false --editable .
	touch $@

# TensorFlow has an environment of its own. Importing it takes three times as long without bytecode.
TENSORFLOW := build/tensorflow
WITH_TENSORFLOW := jax==0.10.2 jaxlib==0.10.2 pytest~=9.2
test-tensorflow bench-tensorflow: export PYTHONDONTWRITEBYTECODE =

define test_tensorflow
KERMES_BACKEND=host $1/bin/pytest --quiet --tb=short tests/tensorflow --device-kind=host
KERMES_BACKEND=amd KERMES_ALLOCATOR=platform $1/bin/kermes sim gfx1100:2 -- \
  $1/bin/pytest --quiet --tb=short tests/tensorflow --device-kind=gfx1100 -m card
endef

test-tensorflow: $(TENSORFLOW)/.installed
	@$(call link_loader,$(TENSORFLOW))
	$(call test_tensorflow,$(TENSORFLOW))

bench-tensorflow: build $(TENSORFLOW)/.installed
	@$(call link_loader,$(TENSORFLOW))
	KERMES_BACKEND=$${KERMES_BACKEND:-auto} $(TENSORFLOW)/bin/python bench/tensorflow_speed.py $(ARGS)

$(TENSORFLOW)/.installed: pyproject.toml
	$(PYTHON) -m venv $(TENSORFLOW)
	$(TENSORFLOW)/bin/pip install --quiet --no-compile "tensorflow-cpu==2.21.*" "keras==3.16.*" \
	  $(WITH_TENSORFLOW) "$$(grep ^scikit-build-core requirements-dev.txt)"
	$(TENSORFLOW)/bin/pip install --quiet --no-build-isolation --config-settings wheel.cmake=false --editable .
	touch $@

# The same from the installed wheel, with each package that Kermes supports, or with one:
# `make test-tensorflow-cpu-2.21`.
TENSORFLOWS := $(addprefix test-tensorflow-,cpu-2.19 cpu-2.20 cpu-2.21 cpu-2.22 2.19 2.20 2.21 2.22)
test-tensorflow-wheels: $(TENSORFLOWS)

$(TENSORFLOWS): export PYTHONDONTWRITEBYTECODE =
$(TENSORFLOWS): test-%: wheel
	$(PYTHON) -m venv build/$*
	build/$*/bin/pip install --quiet --no-compile "$(subst -2.,==2.,$*).*" $(WITH_TENSORFLOW)
	build/$*/bin/pip install --quiet --force-reinstall dist/kermes-*.whl
	$(call test_tensorflow,build/$*)

# `make lint FILES="..."` lints those files alone.
lint: $(VENV)/.installed build/build.ninja
	$(VENV)/bin/python tools/lint.py $(FILES)

# The C++ tests under AddressSanitizer and UndefinedBehaviorSanitizer, and those with threads under
# ThreadSanitizer. LLVM's archives are not instrumented, so its headers must not poison memory.
# One test expects to die of a guard page.
sanitize: sanitize-address sanitize-thread
sanitize-address: SANITIZE := address,undefined
sanitize-address: TESTS := support ir import partition passes plan kernel schedule codegen compiler runtime sim_isa pjrt
sanitize-thread: SANITIZE := thread
sanitize-thread: TESTS := support runtime pjrt
sanitize-address sanitize-thread: $(VENV)/.installed
	$(VENV)/bin/cmake -B build/$@ -G Ninja -DKERMES_SANITIZE=$(SANITIZE) \
	  -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/bin/python
	$(VENV)/bin/cmake --build build/$@ --target $(TESTS:%=%_test)
	KERMES_CACHE_DIR=off ASAN_OPTIONS=allow_user_poisoning=0:handle_segv=0 \
	  TSAN_OPTIONS=handle_segv=0 $(VENV)/bin/ctest --test-dir build/$@ \
	  --output-on-failure --tests-regex "^($$(echo $(TESTS) | tr ' ' '|'))$$"

# Not part of `make test`: it builds the readers again, with Clang and its sanitisers.
fuzz: $(VENV)/.installed
	$(VENV)/bin/python tools/fuzz.py

# On the host, beside XLA:CPU. The machine should be doing nothing else.
# PyTorch is a second peer if this environment has it, or `make test-libraries` has installed it.
BESIDE = KERMES_BACKEND=host $1/bin/python bench/beside.py --programs $2 --peer $3 --save build/bench/$2-$3.json
WITH_PYTORCH = $(firstword $(foreach env,$(VENV) $(LIBRARIES), \
  $(shell $(env)/bin/python -c 'import jax, torch' 2>/dev/null && echo $(env))))
bench: build
	rm -rf build/bench && mkdir build/bench
	for file in programs models everyday single_layers numerics; do $(call BESIDE,$(VENV),$$file,cpu) || exit; done
	$(foreach env,$(WITH_PYTORCH),$(call BESIDE,$(env),single_layers,pytorch))
	$(VENV)/bin/python bench/chart.py build/speed.svg build/bench/*.json
	$(VENV)/bin/python bench/limits.py
	$(VENV)/bin/python bench/growth.py

# Counts for a card that is absent, beside those of AMD's own plugin. ARGS go to the script.
bench-gpu: build
	$(VENV)/bin/python bench/gpu_counts.py --xla bench/gpu_workloads.rocm.json $(ARGS)

bench-shapes: build
	KERMES_BACKEND=host $(VENV)/bin/python bench/beside.py --programs products
	KERMES_BACKEND=host $(VENV)/bin/python bench/beside.py --programs products --peer numpy
	KERMES_BACKEND=host $(VENV)/bin/python bench/beside.py --programs convolutions

# Triton gets an environment of its own. ARGS go to the script.
TRITON := build/triton
bench-main-loops: build $(TRITON)/.installed
	TRITON_CACHE_DIR=$(TRITON)/cache $(VENV)/bin/python bench/main_loops.py --triton $(TRITON)/bin/python $(ARGS)

$(TRITON)/.installed:
	$(PYTHON) -m venv $(TRITON)
	$(TRITON)/bin/pip install --quiet triton==3.9.0
	touch $@

# HIP, IREE and Triton on simulated cards, beside Kermes. ARGS go to the script.
PEERS := build/peers
.PHONY: bench-peers
bench-peers: build $(TRITON)/.installed $(PEERS)/.installed
	TRITON_CACHE_DIR=$(TRITON)/cache $(VENV)/bin/python bench/peers.py --hip $(PEERS)/hip/lib \
	  --iree $(PEERS)/iree/bin --triton $(TRITON)/bin/python $(ARGS)

$(PEERS)/.installed: | $(VENV)/.installed
	$(PYTHON) -m venv $(PEERS)/iree
	$(PEERS)/iree/bin/pip install --quiet iree-base-compiler==3.14.0 iree-base-runtime==3.14.0
	PYTHONPATH=tools $(VENV)/bin/python -c "import asyncio, pathlib, toolchain; \
	  asyncio.run(toolchain.install(['hip-runtime-amd ==6.3.3'], pathlib.Path('$(CURDIR)/$(PEERS)/hip')))"
	touch $@

# The tag holds because the toolchain builds against glibc 2.28.
wheel: $(VENV)/.installed
	rm -f dist/*.whl
	$(VENV)/bin/pip wheel --no-deps --no-build-isolation --wheel-dir dist \
	  --config-settings wheel.tags=py3-none-manylinux_2_28_x86_64 .

# The same without Python, as an archive.
sdk: build
	$(VENV)/bin/cpack --config build/CPackConfig.cmake -D CPACK_OUTPUT_FILE_PREFIX=$(CURDIR)/dist

# Writes the tables in docs/options.md again. The same test fails if they are stale.
docs: build
	UPDATE_DOCS=1 build/tests/support_test --gtest_filter='OptionsPage.*'

test-wheel: wheel
	$(VENV)/bin/pip install --quiet 'auditwheel>=6'
	$(PYTEST) tests/wheel

$(VENV)/.installed: requirements-dev.txt examples/requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement requirements-dev.txt
	$(VENV)/bin/pip install --quiet --no-build-isolation --config-settings wheel.cmake=false --editable .
	ln -sfn ../../build/native python/kermes/native
	touch $@

build/build.ninja: | $(VENV)/.installed
	$(VENV)/bin/cmake -B build -G Ninja -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/bin/python
