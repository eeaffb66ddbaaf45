"""Remove a model's reasoning from its output, since an answer that it only weighed is not given."""

import re

_NAMES = "think|thinking|thought|reasoning|scratchpad"
_MARK = re.compile(
    rf"""
    (?P<opens> <(?:{_NAMES})> | \[THINK\] | ◁think▷ | <\|begin_of_thought\|>
             | <\|channel\|>analysis )
    | </(?:{_NAMES})> | \[/THINK\] | ◁/think▷ | <\|end_of_thought\|>
    | <\|channel\|>final<\|message\|>
    """,
    re.VERBOSE | re.IGNORECASE,
)


def has_reasoning_mark(text: str) -> bool:
    return _MARK.search(text) is not None


def without_reasoning(output: str) -> str:
    kept: list[str] = []
    start, opened = 0, None
    for mark in _MARK.finditer(output):
        if mark["opens"]:
            opened = opened or mark
            continue
        # A chat template may open the block itself, and then the output holds only its end.
        if opened:
            kept.append(output[start : opened.start()])
        start, opened = mark.end(), None
    # A block that never ends was cut off. A tag in the middle of a line is only being mentioned.
    if opened and not output[start : opened.start()].rpartition("\n")[2].strip():
        return "".join([*kept, output[start : opened.start()]])
    return "".join([*kept, output[start:]])
