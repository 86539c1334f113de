name: containers

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        variant: [cpu, cuda]
    env:
      VARIANT: ${{ matrix.variant }}
    steps:
      - uses: actions/checkout@v4
      - run: docker build --file docker/Dockerfile --build-arg VARIANT --tag driftline .
      - name: It learns, and not as root
        run: |
          test "$(docker run --rm --entrypoint id driftline -u)" != 0
          docker run --rm driftline evaluate sea --limit 2000
      - name: Its kernels are warm
        run: test "$(docker run --rm driftline evaluate sea --limit 200 2>&1 | grep -c Compiling)" = 0

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      COMPOSE_FILE: docker/compose.yaml
    steps:
      - uses: actions/checkout@v4
      - run: echo "DRIFTLINE_SERVE_TOKEN=$(openssl rand -hex 16)" >> "$GITHUB_ENV"
      - run: docker compose up --build --wait
      - name: Predictions come out
        run: |
          sleep 20
          docker compose run --rm --no-TTY producer tail predictions --no-follow > predictions.jsonl
          grep --quiet '"model_version":2' predictions.jsonl
      - name: An event gets a score
        run: |
          curl --fail-with-body --oauth2-bearer "$DRIFTLINE_SERVE_TOKEN" \
            --json '{"f1": 0.5}' http://127.0.0.1:8000/predict | grep --quiet probabilities
      - if: always()
        run: docker compose logs && docker compose down --volumes

  testcontainers:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: make install
      - name: Docker answers, or the tests would use the embedded broker
        run: uv run --frozen python -c "from tests.conftest import docker_answers; assert docker_answers()"
      - run: make test
