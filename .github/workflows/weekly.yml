name: Weekly

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  upstream:
    name: The patches on upstream's newest commit
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: python3 ci/upstream_status.py | tee -a "$GITHUB_STEP_SUMMARY"

  whole-matrix:
    name: Every test, on every pin, fork and release
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0 # for the released commit, which upgrades are tested against
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/test.txt
      - run: ci/test --upstream --whole-matrix

  old-dependencies:
    name: Pyramid-Flow on Python 3.8, with upstream's old dependencies
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.8"
          cache: pip
          cache-dependency-path: requirements/pyramid-flow.txt
      - run: ci/test-old-dependencies

  census:
    name: Every script of diffusers, before and after
    runs-on: ubuntu-latest
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/test.txt
      - run: |
          source ci/environment
          python ci/census.py | tee -a "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: census
          path: build/census

  newest:
    name: The census on the newest releases of the libraries
    runs-on: ubuntu-latest
    timeout-minutes: 270
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: ci/census-newest | tee -a "$GITHUB_STEP_SUMMARY"

  mutants:
    name: Some proof misses each hunk
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/test.txt
      - run: ci/mutants

  requests:
    name: The size of each pull request, and its regression test
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/test.txt
      - run: ci/requests | tee -a "$GITHUB_STEP_SUMMARY"

  releases:
    name: Every release of diffusers, patched and audited
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/test.txt
      - run: |
          source ci/environment
          python ci/releases.py --audit | tee -a "$GITHUB_STEP_SUMMARY"

  edits:
    name: ${{ matrix.name }}, before and after
    runs-on: ubuntu-latest
    timeout-minutes: ${{ matrix.minutes }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Edited scripts, options: "", minutes: 120 }
          - { name: Edits of old releases, options: --rebase, minutes: 90 }
          - { name: Upstream's own scripts, options: --upstream, minutes: 180 }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/test.txt
      - run: ci/edits ${{ matrix.options }}
      - if: ${{ !cancelled() && matrix.options == '--upstream' }}
        uses: actions/upload-artifact@v7
        with:
          name: diffs
          path: build/diffs

  copies:
    name: Public copies of the scripts
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/test.txt
      - run: |
          source ci/environment
          python ci/copies.py | tee -a "$GITHUB_STEP_SUMMARY"

  history:
    name: Upstream's own fixes, and every release rebased
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: python3 ci/history.py | tee -a "$GITHUB_STEP_SUMMARY"

  integrations:
    name: SARIF and the pre-commit hook
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: ci/integrations

  real-weights:
    name: The released VAE and tokenizer
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/test.txt
      - run: ci/real-weights
