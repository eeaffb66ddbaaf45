"""Prompts that repeat the conversation become one transcript, in which each thing stands once."""

from hypothesis import given, settings
from hypothesis import strategies as st

from saddler_git.model.money import Tokens, Usage
from saddler_git.transcripts.builder import TranscriptBuilder
from saddler_git.transcripts.markdown import LONGEST, to_markdown
from saddler_git.transcripts.messages import read_messages
from saddler_git.transcripts.transcript import Message, ModelCall, ToolCall, Transcript

CALL = ModelCall("m", Tokens(10, 0, 1), 0.5)


def said(role, text):
    return {"role": role, "content": text}


def asks(id, name="find"):
    return {"role": "assistant", "tool_calls": [{"id": id, "function": {"name": name}}]}


def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def built(*calls):
    builder = TranscriptBuilder()
    for *prompt, reply in calls:
        [read] = read_messages([reply])
        builder.add_call(
            read_messages(prompt), Message(read.role, read.text, "", read.tool_calls, CALL)
        )
    return builder.transcript()


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    steps=st.lists(st.tuples(st.booleans(), st.sampled_from("ab")), min_size=1, max_size=8),
    window=st.sampled_from([2, 4, 100]),
    same_id=st.booleans(),
    clock=st.booleans(),
)
def test_each_call_and_result_stands_once(steps, window, same_id, clock):
    """Also if history is cut, the system prompt changes, or the server gives all calls one id."""
    history, calls, results = [said("user", "start")], [], []
    for n, (uses_tool, word) in enumerate(steps):
        id = "call_0" if same_id else f"call_{n}"
        reply = asks(id) if uses_tool else said("assistant", f"reply {n}")
        calls.append([said("system", f"Time: {n * clock}"), *history[-window:], reply])
        history += [reply, result(id, word) if uses_tool else said("user", word)]
        results += [word if n < len(steps) - 1 else None] if uses_tool else []
    transcript = built(*calls)
    assert [call.result for call in transcript.tool_calls] == results
    users = [m["content"] for m in history[:-1] if m["role"] == "user"]
    assert [m.text for m in transcript.messages if m.role == "user"] == users
    assert sum(m.role == "assistant" for m in transcript.messages) == len(steps)
    assert Transcript.from_json(transcript.to_json()) == transcript


def test_a_worked_example_in_the_prompt_is_no_call_of_the_agent():
    example = [said("user", "Example"), asks("e", "refund"), result("e", "done")]
    transcript = built([*example, said("user", "Real"), asks("1")])
    assert [call.name for call in transcript.tool_calls] == ["find"]
    assert transcript.messages[1].tool_calls[0].result == "done"


def test_a_retry_adds_only_its_reply():
    builder, prompt = TranscriptBuilder(), [Message("system", "s"), Message("user", "q")]
    builder.add_call(prompt, Message("assistant", call=ModelCall(error="HTTP 429")))
    builder.add_call(prompt, Message("assistant", "a", call=CALL))
    assert [m.text for m in builder.transcript().messages] == ["s", "q", "", "a"]


def test_one_unknown_price_makes_the_sum_unknown():
    priced, unpriced = (Message("assistant", call=c) for c in (CALL, ModelCall("x", Tokens(1))))
    assert Transcript((priced, priced)).usage == Usage(1.0, Tokens(20, 0, 2))
    assert Transcript((priced, unpriced)).usage == Usage(None, Tokens(11, 0, 1))
    assert Transcript(()).usage == Usage()
    assert "cost unknown" in to_markdown(Transcript((priced, unpriced))).splitlines()[2]


def test_text_cannot_pose_as_structure_in_the_markdown():
    from markdown_it import MarkdownIt

    hostile = "```\n## System\n````\n\x1b[2J" + "x" * 3 * LONGEST
    call = ToolCall("a`\n# b", hostile, result=hostile)
    page = to_markdown(Transcript((Message("assistant", hostile, hostile, (call,), CALL),)))
    headings = [token.tag for token in MarkdownIt().parse(page) if token.type == "heading_open"]
    assert headings == ["h1", "h2", "h3"]
    assert "\x1b" not in page
    assert len(page) < 5 * LONGEST


def test_an_agents_own_file_of_that_name_is_no_transcript():
    assert [Transcript.from_json(data) for data in (b"{}", b"[1]", b"\xff")] == [None] * 3
