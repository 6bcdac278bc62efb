# Copy to .github/workflows/kernels.yml.
name: Kernels
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # In another repository, install a wheel or `git+URL` of Tilewright instead.
      - run: pip install .
      - name: Verify and time the kernels
        env:
          # Set both to run on your own Tilewright server, and not on the runner.
          SERVER: ${{ vars.TILEWRIGHT_SERVER }}
          TILEWRIGHT_API_KEY: ${{ secrets.TILEWRIGHT_API_KEY }}
        run: >-
          tilewright check examples/ci/suite.yaml ${SERVER:+--server "$SERVER"}
          --junit kernels.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: kernels
          path: kernels.xml
