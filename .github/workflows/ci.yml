name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: 0

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.100 --profile minimal --component clippy,rustfmt
      - run: cargo +1.100 test --locked --no-fail-fast

  # The linters and the tests that need other programs. `.ci/run` requires Debian and root.
  full:
    runs-on: ubuntu-latest
    container:
      image: rust:1.100-bookworm
      options: --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the prerequisites
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          rustup component add clippy rustfmt
          apt-get update
          apt-get install --yes python3-venv
      - run: .ci/run
