"""A promptfoo config and an Inspect task that ask for words in capitals, and a model for them."""

import json

from tests.support.adapted import benchmark_environment

CONFIG = """\
prompts: [file://prompt.txt]
providers: [openai:chat:gpt-4o-mini]
defaultTest:
  assert: [{type: javascript, value: file://checks/brief.js, metric: brief}]
tests: file://tests.json
"""
TASK = """\
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import match
from inspect_ai.solver import generate, prompt_template

from checks import brief


@task
def shout():
    return Task(
        dataset=json_dataset("samples.json"),
        solver=[prompt_template("prompt.txt"), generate(cache=True)],
        scorer=[match(location="exact", ignore_case=False), brief()],
    )
"""
SCORER = """\
from inspect_ai.scorer import Score, mean, scorer


@scorer(metrics=[mean()])
def brief():
    async def score(state, target):
        return Score(value=len(state.output.completion) < 20)

    return score
"""


def shouting(request):
    """Repeats the prompt's last word, in capitals if the prompt asks for that."""
    word = request.prompt.split()[-1]
    return word.upper() if "capitals" in request.prompt else word


def model_variables(server):
    return {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "dummy"}


def promptfoo_files(words):
    tests = [
        {"vars": {"word": word}, "assert": [{"type": "equals", "value": word.upper()}]}
        for word in words
    ]
    return {
        "promptfooconfig.yaml": CONFIG,
        "prompt.txt": "Repeat: {{word}}",
        "checks/brief.js": "module.exports = (output) => output.length < 20;\n",
        "tests.json": json.dumps(tests),
    }


def inspect_files(words):
    return {
        "shout.py": TASK,
        "checks.py": SCORER,
        "prompt.txt": "Repeat: {prompt}",
        "samples.json": json.dumps([{"input": word, "target": word.upper()} for word in words]),
    }


def real_suite(adapter, words, **settings):
    """The files of a project that uses the package which `make test-adapters` has installed."""
    home = benchmark_environment(adapter)
    if adapter == "promptfoo":
        files, options = (
            promptfoo_files(words),
            {"program": [f"{home}/node_modules/.bin/promptfoo"]},
        )
    else:
        files = inspect_files(words)
        options = {
            "task": "shout.py",
            "model": "openai/gpt-4o-mini",
            "python": f"{home}/bin/python",
        }
    run = {"adapter": adapter, "options": options}
    own = {"version": 1, "harness": {"prompt": ["prompt.txt"]}, "run": run} | settings
    return files | {"saddler.yaml": json.dumps(own)}
