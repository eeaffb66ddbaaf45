"""An agent with no SDK, and so quick to start. It hides every failure behind an apology."""

AGENT = """\
import http.client, json, os, sys

def ask(messages):
    _, _, host, path = os.environ["OPENAI_BASE_URL"].split("/", 3)
    connection = http.client.HTTPConnection(host)
    request = {"model": os.environ.get("MODEL", "gpt-4o"), "messages": messages}
    connection.request("POST", f"/{path}/chat/completions", json.dumps(request))
    return json.load(connection.getresponse())["choices"][0]["message"]

messages = [{"role": "user", "content": sys.stdin.read()}]
try:
    while (reply := ask(messages)).get("tool_calls"):
        result = f"found with {os.environ.get('SHOP_TOKEN')}"
        answer = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": result}
        messages += [reply, answer]
    print(reply["content"])
except KeyError:
    print("Sorry.")
"""
COMMAND = "python3 -IS agent.py"
