# Judges each merge request that touches the harness. Set the CI/CD variable SADDLER_GIT_URL, and
# your model's key (masked). Then add this to .gitlab-ci.yml, which includes the schedule too:
#
#   include: {local: .gitlab/saddler*.yml}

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
      --rule no-net-loss --allow-cases --minutes 100 --junit saddler.xml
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
