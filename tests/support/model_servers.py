"""A scripted model on loopback, which speaks the APIs of both Anthropic and OpenAI.

    with ModelServer([Call("read_file", path="a.txt"), Status(429), "Done."]) as server:
        ...  # ANTHROPIC_BASE_URL=server.url, or an OpenAI client on server.url + "/v1"
        server.requests[1].results

A script is a list of steps, or a function from a `Request` to a step. A step is a text, a `Call`, a
`Status`, `STALL`, `REFUSAL`, `OVERFLOW`, or again such a function. Every answer reports `USAGE`.
"""

import contextlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STALL, REFUSAL, OVERFLOW = object(), object(), object()
THOUGHT = "sealed-reasoning"
"""Comes with each tool call in OpenAI's APIs, and a client must send it back."""
FRESH, CACHED, OUTPUT = USAGE = 1000, 200, 50


class Call:
    """A tool call. A prefix that the client put before the name may be left out."""

    def __init__(self, name, /, **arguments):
        self.name, self.arguments = name, arguments

    def among(self, tools):
        if self.name not in tools and "exec" in tools:  # Codex has newer models call from a script.
            return Call("exec", js=f"text(await tools.{self.name}({json.dumps(self.arguments)}))")
        name = next((tool for tool in tools if tool.endswith(f"__{self.name}")), self.name)
        return Call(name, **self.arguments)


@dataclass
class Status:
    """An HTTP error. Its headers ask the client not to wait, unless `wait` gives the seconds."""

    code: int
    message: str = ""
    kind: str = "scripted_error"
    wait: int = 0


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def messages(self):
        return self.body.get("messages") or self.body["input"]

    @property
    def tools(self):
        """Codex declares some in groups, in a message of their own."""
        groups = [group for message in self.messages for group in message.get("tools", [])]
        tools = self.body.get("tools", []) + [t for g in groups for t in g.get("tools", [g])]
        return [tool.get("function", tool).get("name", tool.get("type")) for tool in tools]

    @property
    def prompt(self):
        """All that was said as the user, without the results of tools."""
        return "\n".join(_text(m["content"]) for m in self.messages if m.get("role") == "user")

    @property
    def results(self):
        """What each tool call so far has returned."""
        found = []
        for message in self.messages:
            content = message.get("content")
            if message.get("role") == "tool":
                found.append(content)
            elif message.get("type") in ("function_call_output", "custom_tool_call_output"):
                found.append(message["output"])
            elif isinstance(content, list):
                found += [part["content"] for part in content if part["type"] == "tool_result"]
        return [_text(result) for result in found]


def _text(content):
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


class ModelServer(ThreadingHTTPServer):
    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        steps = None if callable(script) else iter(script)
        self.script = script if steps is None else lambda _: next(steps, Status(400))
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.unknown_paths = [], []
        self.stalled, self.hung_up = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(404, "{}")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = APIS.get(self.path.partition("?")[0].rpartition("/")[2])
        if api is None:
            self.server.unknown_paths.append(self.path)
            return self._send(404, "{}")
        request = Request(
            self.path, {k.lower(): v for k, v in self.headers.items()}, json.loads(body)
        )
        self.server.requests.append(request)
        step = self.server.script
        while callable(step):
            step = step(request)
        if step is STALL:
            return self._stall()
        if step is OVERFLOW:
            step = OVERFLOWS[api]
        if isinstance(step, Status):
            return self._fail(step)
        if isinstance(step, Call):
            step = step.among(request.tools)
        whole, events = api(step, f"id_{len(self.server.requests)}", request.body.get("model"))
        if not request.body.get("stream"):
            return self._send(200, json.dumps(whole))
        return self._send(200, "".join(map(_event, events)), "text/event-stream")

    def _stall(self):
        self.server.stalled.set()
        with contextlib.suppress(OSError):
            self.rfile.read(1)
        self.server.hung_up.set()

    def _fail(self, status):
        message = status.message or f"Scripted {status.code}"
        error = {"type": status.kind, "code": status.kind, "message": message}
        wait = {"Retry-After": status.wait, "Retry-After-Ms": status.wait * 1000 or 1}
        self._send(status.code, json.dumps({"type": "error", "error": error}), headers=wait)

    def _send(self, status, text, kind="application/json", headers=None):
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            for name, value in (headers or {}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"


def _messages(step, id, model):
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": id, "name": step.name, "input": step.arguments}
        empty, stop = block | {"input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        text, stop = ("I", "refusal") if step is REFUSAL else (step, "end_turn")
        block, delta = {"type": "text", "text": text}, {"type": "text_delta", "text": text}
        empty = block | {"text": ""}
    usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": OUTPUT}
    head = {"id": id, "type": "message", "role": "assistant", "model": model, "usage": usage}
    # As in the real API, only the end of a stream has the true count of output tokens.
    start = head | {"content": [], "usage": usage | {"output_tokens": 1}}
    end = {"output_tokens": OUTPUT}
    return head | {"content": [block], "stop_reason": stop}, [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": end},
        {"type": "message_stop"},
    ]


def _completions(step, id, model):
    if isinstance(step, Call):
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        calls = [{"index": 0, "id": id, "type": "function", "function": function}]
        message, stop = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
        message["reasoning_details"] = [{"type": "reasoning.encrypted", "data": THOUGHT}]
    elif step is REFUSAL:
        message, stop = {"role": "assistant", "content": None}, "content_filter"
    else:
        message, stop = {"role": "assistant", "content": step}, "stop"
    usage = {"prompt_tokens": FRESH + CACHED, "completion_tokens": OUTPUT}
    usage |= {"total_tokens": sum(USAGE), "prompt_tokens_details": {"cached_tokens": CACHED}}
    head = {"id": id, "created": 1, "model": model, "usage": usage}
    choice = {"index": 0, "finish_reason": stop}
    return head | {"object": "chat.completion", "choices": [choice | {"message": message}]}, [
        head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]},
        "[DONE]",
    ]


def _responses(step, id, model):
    if isinstance(step, Call) and step.name == "exec":
        item = {"type": "custom_tool_call", "id": id, "call_id": id, "name": step.name}
        item["input"] = step.arguments["js"]
    elif isinstance(step, Call):
        item = {"type": "function_call", "id": id, "call_id": id, "name": step.name}
        item["arguments"] = json.dumps(step.arguments)
    elif step is REFUSAL:
        error = {"code": "invalid_prompt", "message": "Flagged as violating our usage policy."}
        failed = {"id": id, "object": "response", "status": "failed", "error": error, "output": []}
        return failed, [{"type": "response.failed", "response": failed}]
    else:
        content = [{"type": "output_text", "text": step, "annotations": []}]
        item = {"type": "message", "id": id, "role": "assistant", "content": content}
    usage = {"input_tokens": FRESH + CACHED, "output_tokens": OUTPUT, "total_tokens": sum(USAGE)}
    usage["input_tokens_details"] = {"cached_tokens": CACHED}
    thought = {"type": "reasoning", "id": f"rs_{id}", "summary": [], "encrypted_content": THOUGHT}
    items = [thought, item] if isinstance(step, Call) else [item]
    whole = {"id": id, "object": "response", "model": model, "output": items, "usage": usage}
    return whole, [
        {"type": "response.created", "response": {"id": id}},
        *(
            {"type": "response.output_item.done", "output_index": index, "item": item}
            for index, item in enumerate(items)
        ),
        {"type": "response.completed", "response": whole},
    ]


APIS = {"messages": _messages, "completions": _completions, "responses": _responses}
OVERFLOWS = {
    _messages: Status(
        400, "prompt is too long: 250000 tokens > 200000 maximum", "invalid_request_error"
    ),
    _completions: Status(
        400, "This model's maximum context length is 128000 tokens.", "context_length_exceeded"
    ),
    _responses: Status(
        400, "Your input exceeds the context window of this model.", "context_length_exceeded"
    ),
}
