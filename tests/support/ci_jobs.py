"""GitHub and GitLab as a CI job meets them: a fresh clone, the template's own scripts, a server
that refuses what the forge refuses, and the folder that one job can leave for the next."""

import base64
import json
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import yaml

from saddler_git.onboarding.templates import FOLDER
from tests.support.repo import Repo
from tests.support.team import clone

GITLAB = {k: v for p in FOLDER.glob("gitlab/*") for k, v in yaml.safe_load(p.read_text()).items()}
WORKFLOWS = {p.stem: yaml.safe_load(p.read_text()) for p in FOLDER.glob("github/*")}
SOURCE = "https://git.example/s@1"

# GitHub takes a workflow file from the job's token only if some branch has that very file.
_WORKFLOW_RULE = """#!/bin/sh
[ "$GH_TOKEN" = job-token ] || exit 0
while read -r old new ref; do
  files=$(git rev-parse -q --verify "$new:.github/workflows") || continue
  for branch in $(git for-each-ref --format='%(refname)' refs/heads); do
    [ "$(git rev-parse -q --verify "$branch:.github/workflows")" = "$files" ] && continue 2
  done
  echo 'refusing to allow a GitHub App to create or update workflow' && exit 1
done
"""
_GH = """#!/bin/sh
case "$1 $2" in
  "api repos/"*/artifacts*) jq -r "$4" {folder}/artifacts.json ;;
  "run download") cp -R {folder}/artifact-$3/. "$7" ;;
  *) {gh} "$@" ;;
esac
"""
_GLAB = """#!/bin/sh
echo "$@" >> "$0.log"
[ "$2" = list ] && echo [] || echo https://code.invalid/1
"""


def install(folder, name, script):
    Repo(folder).write({name: script})
    (folder / name).chmod(0o755)


def shell(repo, script, **env):
    """Run a script as a process group, whose id is in JOB_PID for a test that ends the job."""
    return subprocess.run(
        ["bash", "-ec", f"export JOB_PID=$$\n{script}"],
        cwd=repo.path,
        env=os.environ | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        start_new_session=True,
    )


def steps(workflow):
    [job] = WORKFLOWS[workflow]["jobs"].values()
    return job["steps"]


def _outcome(scripts):
    code = next((done.returncode for done in scripts if done.returncode), 0)
    return subprocess.CompletedProcess("", code, "".join(d.stdout + d.stderr for d in scripts))


class GitHub:
    def __init__(self, origin):
        self.origin, self.folder, self._ids = origin, origin.path.parent, count(1)
        self.context = {"github.base_ref": "main", "vars.SADDLER_GIT_URL": SOURCE}
        self.context["github.token"] = "job-token"
        # The newest artifact is a fork's, and there is nothing to download for it.
        self._artifacts = [{"id": 999, "head_repository_id": 2}]
        install(origin.path / "hooks", "pre-receive", _WORKFLOW_RULE)
        gh = shutil.which("gh") or "false"
        install(self.folder / "bin", "gh", _GH.format(folder=self.folder, gh=gh))

    def job(self, workflow="saddler-iterate", runner=None, **env):
        number = next(self._ids)
        runner = runner or clone(self.origin, f"runner-{number}")
        (temp := self.folder / f"temp-{number}").mkdir()
        (exported := temp / "env").touch()
        self.state, self.context["runner.temp"] = self.folder / f"artifact-{number}", str(temp)
        runs = ({"repository_id": 1, "head_branch": "main"} | run for run in self._artifacts)
        listing = {"artifacts": [{"expired": False, "workflow_run": run} for run in runs]}
        (self.folder / "artifacts.json").write_text(json.dumps(listing))
        env |= {"GITHUB_REF_NAME": "main", "GITHUB_RUN_ID": str(number)}
        env |= {"RUNNER_TEMP": str(temp), "GITHUB_ENV": str(exported)}
        ran = {}
        for step in steps(workflow):
            if not self._is_due(step.get("if"), ran):
                continue
            if "run" in step:
                env |= dict(line.split("=", 1) for line in exported.read_text().splitlines())
                own = {name: self._filled(value) for name, value in step.get("env", {}).items()}
                ran[step.get("id", step["name"])] = shell(runner, step["run"], **env | own)
            elif step["uses"].startswith("actions/upload-artifact@"):
                shutil.copytree(self._filled(step["with"]["path"]), self.state)
                self._artifacts.append({"id": number, "head_repository_id": 1})
        return _outcome(ran.values())

    def _is_due(self, condition, ran):
        if not condition:
            return not any(done.returncode for done in ran.values())
        needs = re.fullmatch(r"always\(\) && steps\.(\w+)\.outcome == 'success'", condition)
        return needs and needs[1] in ran and not ran[needs[1]].returncode

    def _filled(self, text):
        def value(found):
            return next(filter(None, map(self.context.get, found[1].split(" || "))), "")

        return re.sub(r"\$\{\{ (.*?) }}", value, text)


class GitLab(ThreadingHTTPServer):
    """Serves `origin` over HTTP on loopback. The job's own token can read, and cannot push."""

    def __init__(self, origin):
        super().__init__(("127.0.0.1", 0), _GitOverHttp)
        self.origin, self.folder, self._ids = origin, origin.path.parent, count(1)
        self.url, self.state = f"http://127.0.0.1:{self.server_port}", self.folder / "cache"
        self.may_push = {"project-token"}
        install(self.folder / "bin", "glab", _GLAB)
        install(self.folder / "bin", "gh", "#!/bin/sh\nexit 1")
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)

    def job(self, name="saddler-iterate", runner=None, **env):
        number, job = next(self._ids), GITLAB[name]
        runner = runner or clone(self.origin, f"runner-{number}")
        self._include_the_job_token(runner)
        env |= job.get("variables", {}) | {"SADDLER_GIT_URL": SOURCE, "GITLAB_HOST": self.url}
        env |= {"CI_PROJECT_URL": f"{self.url}/team/origin", "CI_PIPELINE_ID": str(number)}
        env |= {"CI_COMMIT_BRANCH": "main", "GITLAB_TOKEN": "project-token"}
        cached = "cache" in job and runner.path / job["cache"]["paths"][0]
        if cached and self.state.exists():
            self.state.rename(cached)
        scripts = GITLAB[".saddler"]["before_script"] + job["script"], job.get("after_script", [])
        done = _outcome([shell(runner, "\n".join(lines), **env) for lines in scripts])
        if cached and (job["cache"].get("when") == "always" or not done.returncode):
            shutil.copytree(cached, self.state)
        return done

    def _include_the_job_token(self, runner):
        """Both ways in which the runner does it: a rewritten URL, and a credential helper."""
        (included := self.folder / "runner.conf").write_text(
            f'[url "{self.url.replace("//", "//gitlab-ci-token:job-token@")}"]\n'
            f"insteadOf = {self.url}\n"
            f'[credential "{self.url}"]\n'
            'username = gitlab-ci-token\nhelper =\nhelper = "!echo password=job-token #"\n'
        )
        runner.git("remote", "set-url", "origin", f"{self.url}/team/origin.git")
        runner.git("config", "credential.interactive", "never")
        runner.git("config", "include.path", str(included))


class _GitOverHttp(BaseHTTPRequestHandler):
    def do_GET(self):
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if not (token := login.decode().partition(":")[2]):
            return self._answer(401, b'WWW-Authenticate: Basic realm="GitLab"')
        if "git-receive-pack" in self.path and token not in self.server.may_push:
            return self._answer(403, b"Content-Type: text/plain", b"You may not upload code.")
        path, _, query = self.path.removeprefix("/team").partition("?")
        env = {"GIT_PROJECT_ROOT": str(self.server.folder), "GIT_HTTP_EXPORT_ALL": "1"}
        env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        env |= {"REMOTE_USER": "job", "CONTENT_TYPE": self.headers.get("Content-Type", "")}
        env |= {"HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", "")}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.check_output(["git", "http-backend"], input=body, env=os.environ | env)
        return self._answer(200, *reply.split(b"\r\n\r\n", 1))

    def do_POST(self):
        self.do_GET()

    def _answer(self, status, headers, body=b""):
        self.wfile.write(b"HTTP/1.0 %d .\r\n%b\r\n\r\n%b" % (status, headers, body))
