name: checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # PyPI's torch for Linux brings gigabytes of CUDA libraries that these machines cannot use.
  UV_TORCH_BACKEND: cpu
  BASE: ${{ github.event.pull_request.base.sha || 'HEAD~1' }}

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: tests
            command: nox
          - name: speed
            command: nox -s perf -- --against "$BASE"
          - name: returns
            command: nox -s reproduce -- --table 1 --env hopper --agent sa-ppo-convex
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: pip install --constraint constraints.txt 'nox[uv]'
      - run: ${{ matrix.command }}
