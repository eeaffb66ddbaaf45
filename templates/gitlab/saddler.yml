# Judges each merge request that touches the harness, and on a pipeline schedule searches for a
# better harness and opens a merge request. Add to .gitlab-ci.yml:
#
#   include: {local: .gitlab/saddler.yml}
#
# Set the CI/CD variable SADDLER_GIT_URL, and your model's key (masked). For the schedule, add
# GITLAB_TOKEN (masked and protected): a project token with the scopes api and write_repository.

.saddler-harness: &harness # what saddler.yaml names under harness, cases and protected
  - saddler.yaml
  - cases.*
  - agent.py
  - prompts/**/*
  - tools/**/*

.saddler:
  image: python:3.13-trixie
  variables:
    GIT_DEPTH: "0"
  before_script:
    - apt-get update -qq && apt-get install -qq pipx glab bubblewrap
    - pipx install --global "git+${SADDLER_GIT_URL:?Set it to the git URL of saddler, with @COMMIT}"
    # Install what your agent needs here.

saddler-accept:
  extends: .saddler
  timeout: 2h
  interruptible: true
  rules:
    - if: $CI_MERGE_REQUEST_ID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
      changes: *harness
  script:
    - git fetch origin "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/remotes/origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - >-
      git saddler accept "origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" HEAD
      --rule no-regression --allow-cases --minutes 100 --junit saddler.xml
  artifacts:
    when: always
    reports:
      junit: saddler.xml

# With no job at all, a fork's change to the harness would look as if it had passed.
saddler-fork:
  image: python:3.13-trixie
  inherit:
    default: false
  variables:
    GIT_STRATEGY: none
  rules:
    - if: $CI_MERGE_REQUEST_ID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_MERGE_REQUEST_PROJECT_ID
      changes: *harness
  script:
    - echo "A fork gets no model key. Review it, then push it to a branch here."
    - exit 1

saddler-iterate:
  extends: .saddler
  timeout: 6h
  resource_group: saddler-iterate
  variables:
    GIT_STRATEGY: clone
    GITLAB_HOST: $CI_SERVER_URL
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - git remote set-url origin "$CI_PROJECT_URL.git"
    - git config --replace-all credential.helper ''
    - git config --add credential.helper '!f() { echo username=saddler; echo "password=$GITLAB_TOKEN"; }; f'
    - git saddler fetch
    # The optimizer runs here, so this command has no token for the repository.
    - env -u GITLAB_TOKEN git saddler iterate --new --minutes 240
    - git saddler pr --target "$CI_COMMIT_BRANCH" --minutes 90
  after_script:
    - git saddler push # keeps the run, even if it failed
