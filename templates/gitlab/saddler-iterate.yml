# On a pipeline schedule, searches for a better harness within `budget` of saddler.yaml, and opens
# a merge request. Set the CI/CD variable GITLAB_TOKEN (masked and protected): a project token with
# the scopes api and write_repository. saddler.yml says how to include both files.
#
# The cache of .saddler-state takes what is unfinished, or could not be pushed, to the next job.
# To drop that and start a new run, clear the runner caches.

saddler-iterate:
  extends: .saddler
  timeout: 3h # the most that GitLab.com allows
  resource_group: saddler-iterate
  variables:
    GIT_STRATEGY: clone
    GITLAB_HOST: $CI_SERVER_URL
    STATE: .saddler-state
    # A job that reaches `timeout` skips after_script and saves nothing, so the script ends earlier.
    RUNNER_SCRIPT_TIMEOUT: 160m
    RUNNER_AFTER_SCRIPT_TIMEOUT: 8m
    AFTER_SCRIPT_IGNORE_ERRORS: "false"
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  cache:
    key: saddler-state-$CI_COMMIT_REF_SLUG
    paths: [.saddler-state/]
    when: always
  artifacts: # a copy for people, since a cache cannot be downloaded
    paths: [.saddler-state/]
    when: on_failure
    access: developer
  script:
    # The runner puts its own token, which cannot push, into every URL that starts with the
    # server's. One with a user name does not.
    - |
      url="${CI_PROJECT_URL%%://*}://saddler@${CI_PROJECT_URL#*://}.git"
      git remote set-url origin "$url"
      git config "credential.$url.helper" ''
      git config --add "credential.$url.helper" '!f() { echo "password=$GITLAB_TOKEN"; }; f'
    - |
      git saddler fetch
      mkdir -p "$STATE/measured" .git/saddler
      echo '*' > "$STATE/.gitignore"
      for bundle in "$STATE"/*.bundle; do
        if [ -e "$bundle" ]; then git saddler fetch --traces "$bundle"; fi
      done
      cp -R "$STATE/measured/." .git/saddler
      [ -s "$STATE/unfinished" ] || echo "ci-$CI_PIPELINE_ID" > "$STATE/unfinished"
      RUN=$(cat "$STATE/unfinished")
      echo "$RUN" > .git/saddler-run # after_script sees no variable of this shell
    # The optimizer runs here, so this command has no token for the repository.
    - env -u GITLAB_TOKEN git saddler iterate --run "$RUN" --minutes 110
    - |
      git saddler push --run "$RUN" || echo "after_script tries again."
      answer=$(git saddler pr --run "$RUN" --target "$CI_COMMIT_BRANCH" --minutes 35) || code=$?
      echo "$answer"
      # A result or a refusal ends the run. After any other failure, the next job goes on.
      if [ -n "$answer" ] || [ "${code:-0}" = 1 ]; then : > "$STATE/unfinished"; fi
      exit "${code:-0}"
  after_script: # keeps the run, however the script ended
    - |
      RUN=$(cat .git/saddler-run)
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
