SWIFT ?= swift
# Static, so that the programs run without a toolchain; -z now completes RELRO.
RELEASE = -c release --static-swift-stdlib -Xlinker -z -Xlinker now $(SWIFT_FLAGS)
SWIFT_SOURCES = Package.swift Sources Relay Tests

.PHONY: build demo test lint format clean
.NOTPARALLEL:

build:
	@scripts/packages.sh build
	$(SWIFT) build $(RELEASE)
	@scripts/openssl.sh .build/release

demo: build
	@scripts/demo.sh .build/release

test: build
	@scripts/packages.sh test
	$(SWIFT) build --build-tests $(SWIFT_FLAGS)
	@scripts/openssl.sh .build/debug
	DYAD_BIN="$(CURDIR)/.build/release" $(SWIFT) test --skip-build --disable-xctest

lint:
	@scripts/packages.sh lint
	$(SWIFT) format lint --strict --parallel -r $(SWIFT_SOURCES)
	shellcheck .ci/run scripts/*.sh

format:
	$(SWIFT) format --in-place --parallel -r $(SWIFT_SOURCES)

clean:
	rm -rf .build
