"""Answer a question with the tools in tools/."""

import json
import os
import runpy
import sys
from pathlib import Path

from model_api import open_chat

HERE = Path(__file__).parent
MOST_TURNS = 8


def load_tools():
    return {file.stem: runpy.run_path(str(file)) for file in sorted(HERE.glob("tools/*.py"))}


def declare(name, tool):
    fields = tool["PARAMETERS"]
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    return {"name": name, "description": tool["__doc__"], "parameters": schema}


def call(function, tools):
    """A model can put its own mistake right, once it is told."""
    try:
        return json.dumps(tools[function["name"]]["run"](**json.loads(function["arguments"])))
    except (KeyError, TypeError, ValueError) as error:
        return f"{type(error).__name__}: {error}"


def converse(chat):
    tools = load_tools()
    functions = [declare(name, tool) for name, tool in tools.items()]
    for _ in range(MOST_TURNS):
        text, calls = chat.ask(functions)
        if not calls:
            return text
        for call_id, function in calls:
            chat.add_result(call_id, call(function, tools))
    return "I ran out of turns."


def answer(question):
    if unset := [name for name in ("OPENAI_API_KEY", "AGENT_MODEL") if name not in os.environ]:
        sys.exit(f"Set {' and '.join(unset)}.")
    system = (HERE / "prompts/system.md").read_text(encoding="utf-8")
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return converse(open_chat(messages))


if __name__ == "__main__":
    print(answer(sys.stdin.read()))
