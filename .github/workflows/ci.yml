name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
env:
  # Each release of clippy adds warnings, so the runner's own Rust would fail a commit that passed before.
  RUSTUP_TOOLCHAIN: "1.95.0"
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: bash .ci/run
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      - run: cargo clippy --locked -- -D warnings
      - run: cargo clippy --locked --no-default-features -- -D warnings
      - run: cargo run --locked -- run suites fixtures/format-1/suites
  audit:
    runs-on: ubuntu-latest
    env:
      RUSTUP_TOOLCHAIN: stable
    steps:
      - uses: actions/checkout@v7
      - run: cargo install --locked cargo-audit
      # The wheel and the npm package bring no dependencies beyond these crates.
      - run: cargo audit
