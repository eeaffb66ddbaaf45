# Searches for a better harness each week, within `budget` of saddler.yaml, and opens a pull
# request. In the repository's settings, set the variable SADDLER_GIT_URL and your model's key,
# and allow GitHub Actions to create pull requests. If your workflow files change often, also set
# the secret SADDLER_TOKEN: a token that may write contents, pull requests and workflows.
#
# The artifact saddler-state takes what is unfinished, or could not be pushed, to the next job.
name: saddler iterate

on:
  schedule:
    - cron: 17 3 * * 1
  workflow_dispatch:
    inputs:
      new:
        description: Start a new run, and drop what the last job left
        type: boolean

permissions:
  actions: read
  contents: write
  pull-requests: write

concurrency:
  group: saddler-iterate

jobs:
  iterate:
    runs-on: ubuntu-latest
    timeout-minutes: 360 # The steps' own limits are lower, which leaves time to keep the run.
    steps:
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

      - name: Get earlier runs, and what the last job left
        id: restore
        env:
          GH_TOKEN: ${{ github.token }}
          NEW: ${{ inputs.new }}
          # A fork can upload an artifact of any name, so only this branch's own count.
          NEWEST: >-
            [.artifacts[] | select(.expired | not) | .workflow_run
            | select(.head_repository_id == .repository_id and .head_branch == env.GITHUB_REF_NAME)
            | .id] | max // empty
        run: |
          git config credential.helper '!gh auth git-credential'
          git saddler fetch
          state=$RUNNER_TEMP/saddler-state
          mkdir -p "$state/measured" .git/saddler
          last=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=saddler-state&per_page=100" --jq "$NEWEST")
          if [ -n "$last" ] && [ "$NEW" != true ]; then
            gh run download "$last" --name saddler-state --dir "$state"
          fi
          for bundle in "$state"/*.bundle; do
            if [ -e "$bundle" ]; then git saddler fetch --traces "$bundle"; fi
          done
          cp -R "$state/measured/." .git/saddler
          [ -s "$state/unfinished" ] || echo "ci-$GITHUB_RUN_ID" > "$state/unfinished"
          printf 'STATE=%s\nRUN=%s\n' "$state" "$(cat "$state/unfinished")" >> "$GITHUB_ENV"

      # The optimizer runs here, so this step has no token for the repository. A cancellation
      # signals only the step's first process, which `exec` makes ours.
      - name: Search
        timeout-minutes: 250
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: exec git saddler iterate --run "$RUN" --minutes 240

      - name: Open a pull request
        timeout-minutes: 80
        env:
          GH_TOKEN: ${{ secrets.SADDLER_TOKEN || github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          git saddler push --run "$RUN" || echo "The next step tries again."
          answer=$(git saddler pr --run "$RUN" --target "$GITHUB_REF_NAME" --minutes 70) || code=$?
          echo "$answer"
          # A result or a refusal ends the run. After any other failure, the next job goes on.
          if [ -n "$answer" ] || [ "${code:-0}" = 1 ]; then : > "$STATE/unfinished"; fi
          exit "${code:-0}"

      - name: Keep the run, however the job ended
        if: always() && steps.restore.outcome == 'success'
        timeout-minutes: 4
        env:
          GH_TOKEN: ${{ secrets.SADDLER_TOKEN || github.token }}
        run: |
          rm -rf "$STATE/measured"
          if [ -s "$STATE/unfinished" ]; then
            mkdir "$STATE/measured"
            find .git/saddler -maxdepth 1 -name '_measured-*' -exec cp -R {} "$STATE/measured" \;
          fi
          git saddler push --run "$RUN" --traces "$STATE/$RUN.bundle"
          for bundle in "$STATE"/*.bundle; do
            run=$(basename "$bundle" .bundle)
            if ! git saddler push --run "$run"; then
              failed=1
            elif ! grep -qx "$run" "$STATE/unfinished"; then
              rm "$bundle"
            fi
          done
          exit "${failed:-0}"

      - uses: actions/upload-artifact@v6
        if: always() && steps.restore.outcome == 'success'
        with:
          name: saddler-state
          path: ${{ runner.temp }}/saddler-state
          overwrite: true
