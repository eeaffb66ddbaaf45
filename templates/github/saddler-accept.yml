# Judges each pull request that touches the harness. In the repository's settings, set the
# variable SADDLER_GIT_URL, and your model's key as a secret.
name: saddler accept

on:
  # Never pull_request_target: that would run a fork's code with your secrets.
  pull_request:
    paths: # what saddler.yaml names under harness, cases and protected
      - saddler.yaml
      - cases.*
      - agent.py
      - prompts/**
      - tools/**

permissions:
  contents: read

concurrency:
  group: saddler-accept-${{ github.ref }}
  cancel-in-progress: true

jobs:
  accept:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      # A job that is skipped would count as a check that passed.
      - name: Refuse a fork
        if: github.event.pull_request.head.repo.full_name != github.repository
        run: |
          echo "::error::A fork gets no model key. Review it, then push it to a branch here."
          exit 1

      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Install git saddler
        env:
          SADDLER_GIT_URL: ${{ vars.SADDLER_GIT_URL }}
        run: |
          pipx install "git+${SADDLER_GIT_URL:?Set it to the git URL of saddler, with @COMMIT}"
          sudo apt-get update -qq && sudo apt-get install -qq bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      # Install what your agent needs here.

      - name: Judge the change
        env:
          BASE: origin/${{ github.base_ref }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: git saddler accept "$BASE" HEAD --rule no-net-loss --allow-cases --minutes 100
