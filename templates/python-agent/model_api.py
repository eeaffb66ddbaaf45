"""OpenAI's two APIs for a conversation with tools.

OpenAI's current models take tools only through Responses. Most other servers have only chat
completions. In both, the model's messages go back to it unchanged, with any reasoning in them.
"""

import json
import os
import re
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

BASE_URL = (os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1").rstrip("/")


def open_chat(messages):
    # The address cannot tell, since it is the recorder's under `capture: proxy`.
    is_openai = re.match(r"gpt-(?!oss)|o\d", os.environ["AGENT_MODEL"])
    usual = "responses" if is_openai else "chat"
    apis = {"responses": Responses, "chat": ChatCompletions}
    if (name := os.environ.get("AGENT_API") or usual) not in apis:
        sys.exit("Set AGENT_API to responses or chat.")
    return apis[name](messages)


def post(path, **body):
    headers = {
        "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}",
        "Content-Type": "application/json",
    }
    body["model"] = os.environ["AGENT_MODEL"]
    try:
        with urlopen(Request(BASE_URL + path, json.dumps(body).encode(), headers)) as reply:
            return json.load(reply)
    except HTTPError as error:
        sys.exit(f"{error}: {error.read().decode(errors='replace')}")  # The body says why.


class Chat:
    """`ask` returns the model's text, and its tool calls as pairs of an id and a function."""

    def __init__(self, messages):
        self.messages = messages


class Responses(Chat):
    def ask(self, functions):
        reply = post(
            "/responses",
            input=self.messages,
            tools=[{"type": "function", "strict": False, **function} for function in functions],
            store=False,
            include=["reasoning.encrypted_content"],
        )
        self.messages += (items := reply["output"])
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        calls = [(item["call_id"], item) for item in items if item["type"] == "function_call"]
        return "".join(part.get("text", "") for part in parts), calls

    def add_result(self, call_id, text):
        self.messages.append({"type": "function_call_output", "call_id": call_id, "output": text})


class ChatCompletions(Chat):
    def ask(self, functions):
        tools = [{"type": "function", "function": function} for function in functions]
        reply = post("/chat/completions", messages=self.messages, tools=tools)
        self.messages.append(message := reply["choices"][0]["message"])
        calls = [(call["id"], call["function"]) for call in message.get("tool_calls") or []]
        return message.get("content"), calls

    def add_result(self, call_id, text):
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": text})
