name: matrix

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  ORT_DISABLE_TELEMETRY: "1"

jobs:
  shard:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: >-
          python bootstrap.py quantrepro run --quick --ort all
          --shard ${{ matrix.shard }}/${{ strategy.job-total }}
          --json results/shard-${{ matrix.shard }}.jsonl
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: shard-${{ matrix.shard }}
          path: results

  report:
    needs: shard
    if: ${{ !cancelled() && github.event_name != 'schedule' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: results
          merge-multiple: true
      - run: python bootstrap.py quantrepro report results/*.jsonl
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: report
          path: quantrepro-report

  # macos-latest is arm64: ORT has no wheels for Intel Macs from 1.24.1.
  platform:
    if: github.event_name != 'schedule'
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, ubuntu-24.04-arm]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python bootstrap.py quantrepro run --quick --ort latest
      - name: Triage a model
        if: ${{ !cancelled() }}
        run: |
          python bootstrap.py quantrepro triage tests/samples/detector.onnx --static --ort latest --spans-only --json model.jsonl
          grep -q detector_scores_zero model.jsonl
      - name: Triage a log
        if: ${{ !cancelled() }}
        run: |
          python bootstrap.py quantrepro triage - --json log.jsonl < tests/samples/logs/utf16_russian.txt
          grep -q convinteger_not_implemented log.jsonl
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: platform-${{ matrix.os }}
          path: |
            quantrepro-report
            *.jsonl

  # A release past the end of a history is held to its newest entry, so this fails on any news.
  newest:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python bootstrap.py quantrepro lock
      - run: python bootstrap.py quantrepro run --quick --ort latest
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: newest
          path: |
            quantrepro-report
            harness/quantrepro/stacks/stacks.toml
            harness/quantrepro/stacks/locks

  thorough:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python bootstrap.py nox -s thorough

  # Each shard of each run has a seed of its own: the run's number, followed by the shard's digit.
  hunt:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python bootstrap.py quantrepro lock
      - run: >-
          python bootstrap.py quantrepro hunt --ort latest --seconds 900
          --seed ${{ github.run_number }}${{ matrix.shard }} --out hunts/${{ matrix.shard }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: hunt-${{ matrix.shard }}
          path: hunts

  findings:
    needs: hunt
    if: ${{ !cancelled() && needs.hunt.result != 'skipped' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v7
        with:
          pattern: hunt-*
          path: hunts
          merge-multiple: true
      - run: python bootstrap.py quantrepro hunt --merge hunts/*
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: findings
          path: quantrepro-hunt
