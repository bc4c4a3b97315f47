name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    name: Lint, types and offline tests
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/test.txt
      - run: ci/test

  engine:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.8" }
          - { os: ubuntu-latest, python: "3.x" }
          - { os: windows-latest, python: "3.x" }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: ci/test-engine
      - run: ci/test-engine

  pins:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    outputs:
      pins: ${{ steps.list.outputs.pins }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: list
        run: |
          pins=$(python3 ci/pins.py --json)
          echo "pins=$pins" >> "$GITHUB_OUTPUT"

  verify:
    needs: pins
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.pins.outputs.pins) }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/test.txt
      # Upstream's commits are not cached, so that one which can no longer be fetched fails here.
      - run: ci/verify build/verify "$TARGET" "$PIN"
        env:
          TARGET: ${{ matrix.target }}
          PIN: ${{ matrix.pin }}
      - if: ${{ !cancelled() }}
        run: cat build/verify/*/verify.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: verify-${{ matrix.target }}-${{ matrix.pin }}
          path: build/verify
