name: Conformance on the makers' images

on:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  conformance:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        dialect: [postgresql, mysql, sqlserver, oracle]
    # Accepting SQL Server's licence is the repository owner's to do, in this variable.
    env:
      SQLSANDBOX_SQLSERVER_ACCEPT_EULA: ${{ vars.SQLSERVER_ACCEPT_EULA }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: sudo apt-get update && sudo apt-get install --yes tdsodbc unixodbc
      - run: pip install --constraint constraints.txt '.[oracle,sqlserver]'
      - run: sqlsandbox doctor --runtime docker --conformance ${{ matrix.dialect }}
