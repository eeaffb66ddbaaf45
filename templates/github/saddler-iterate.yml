# Searches for a better harness each week, within `budget` of saddler.yaml, and opens a pull
# request. In the repository's settings, set the variable SADDLER_GIT_URL and your model's key,
# and allow GitHub Actions to create pull requests.
name: saddler iterate

on:
  schedule:
    - cron: 17 3 * * 1
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency:
  group: saddler-iterate

jobs:
  iterate:
    runs-on: ubuntu-latest
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v4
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

      - name: Get earlier runs, for their lessons
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git config credential.helper '!gh auth git-credential'
          git saddler fetch

      # The optimizer runs here, so this step has no token for the repository.
      - name: Search
        id: search
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: git saddler iterate --new --minutes 240

      - name: Keep the run, even if it failed
        if: always() && steps.search.outcome != 'skipped'
        env:
          GH_TOKEN: ${{ github.token }}
        run: git saddler push

      - name: Open a pull request
        env:
          # A request that the job's own token opens starts no workflow. Any other token's does.
          GH_TOKEN: ${{ secrets.SADDLER_TOKEN || github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: git saddler pr --target "$GITHUB_REF_NAME" --minutes 90
