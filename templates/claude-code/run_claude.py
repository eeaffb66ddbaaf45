"""Give Claude Code the task on standard input, with this folder's settings and no others."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

out, work = Path(os.environ["SADDLER_OUT"]), os.environ["SADDLER_WORK"]
# Claude Code reads instructions in every folder above this one, and your home may be among them.
above = [re.sub(r"[][(){}*?!+@|]", "?", str(folder).rstrip("/")) for folder in Path.cwd().parents]
names = "CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/AGENTS.md", ".claude/rules/**"
settings = {"claudeMdExcludes": [f"{folder}/{name}" for folder in above for name in names]}
command = [
    shutil.which("claude") or sys.exit("Install Claude Code, so that `claude` is on PATH."),
    "--print",
    *("--setting-sources", "project", "--strict-mcp-config", "--no-session-persistence"),
    *("--settings", json.dumps(settings)),
    *("--output-format", "stream-json", "--verbose"),  # or it would show no tool call
    *("--add-dir", work, "--permission-mode", "acceptEdits"),
    *("--allowedTools", "Skill,Bash(python3:*)", "--max-turns", "30"),
    *sys.argv[1:],
]
quiet = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_MAX_RETRIES": "2",  # or a wrong key would be tried for minutes
}
task = f"{sys.stdin.read()}\n\nThe project's files are in {work}"

transcript = out / "transcript.jsonl"
with transcript.open("wb") as file:
    subprocess.run(command, input=task.encode(), stdout=file, env=os.environ | quiet)

events = map(json.loads, transcript.read_bytes().splitlines())
result = next((event for event in events if event["type"] == "result"), None)
if result is None:
    sys.exit("Claude Code ended without a result.")

used = result["usage"]
tokens = {
    "input": used["input_tokens"] + used["cache_creation_input_tokens"],
    "cached": used["cache_read_input_tokens"],
    "output": used["output_tokens"],
}
spent = {"cost_usd": result["total_cost_usd"], "tokens": tokens}
(out / "result.json").write_text(json.dumps(spent))

reply = result.get("result") or result["subtype"]
if result["is_error"]:
    sys.exit(reply)  # On standard error, where `run.retry_on` finds a rate limit.
print(reply)
