"""Parse YAML into a tree of unconverted text, with a line number for each node.

PyYAML's own loaders let a repeated key win, read `no` as false and `010` as 8, and recurse
without bound, so the tree is built from its parser's events.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from saddler_git.config.text import MAX_DEPTH, Place, character_name, quote
from saddler_git.model.errors import UsageError

MAX_EXPANSION = 100
"""How many times its own size a file may grow through aliases."""

_LITERAL = re.compile(r"true|false|null|-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,17})?")
_SYNTAX = "Indent with spaces, and quote a value that starts with `*` or holds `: `, `{` or `[`."
_ODD_SPACES = "\u00a0\u2000-\u200b\u202f\u205f\u3000"
_ODD_LAYOUT = re.compile(rf"^(?:[ -]*+|[ -]*+[\w.-]++:)([{_ODD_SPACES}])", re.MULTILINE)
"""A space that YAML takes for text, where it needs a plain one. Web pages are full of them."""


class YamlNode(NamedTuple):
    value: "str | list[YamlNode] | dict[str, YamlNode]"
    line: int = 0
    """For a value in a mapping, this is the line of its key."""
    bare: bool = False
    """Whether the text was written without quotes."""
    size: int = 1
    height: int = 0

    @classmethod
    def of(cls, data: object) -> "YamlNode":
        if isinstance(data, dict):
            return cls({key: cls.of(item) for key, item in data.items()})
        if isinstance(data, list | tuple):
            return cls([cls.of(item) for item in data])
        return cls(data) if isinstance(data, str) else cls(json.dumps(data), bare=True)

    @property
    def is_null(self) -> bool:
        return self.bare and self.value in ("", "~", "null")

    @property
    def entries(self) -> "dict[str, YamlNode]":
        return self.value if isinstance(self.value, dict) else {}

    def data(self) -> object:
        """Convert to JSON values. Text becomes a number or boolean only if JSON spells it so."""
        if isinstance(self.value, dict):
            return {key: node.data() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.data() for node in self.value]
        if self.bare and _LITERAL.fullmatch(self.value):
            literal = json.loads(self.value)
            return literal if json.dumps(literal) == self.value else self.value
        return None if self.is_null else self.value


def parse_yaml(text: str, name: str) -> YamlNode:
    events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    try:
        return _Builder(events, name, MAX_EXPANSION * (len(text) + 1)).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        _refuse_odd_space(text, name, line)
        start = error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if start else ""
        raise Place(name, line).error(f"not YAML: {error.problem}{context}", _SYNTAX) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise Place(name, line).error("holds a control character", "Remove it.") from None


def flow_yaml(value: object) -> str:
    """A value as YAML on one line, quoted where needed."""
    text = yaml.safe_dump(
        [value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**30
    )
    return text.strip()[1:-1]


def _refuse_odd_space(text: str, name: str, near: int) -> None:
    """Raise if such a space is on the line of a syntax error, or on one beside it."""
    first = max(1, near - 2)
    for number, line in enumerate(text.split("\n")[first - 1 : near + 1], first):
        if odd := _ODD_LAYOUT.match(line):
            raise _odd_space(Place(name, number), odd[1]) from None


def _odd_space(place: Place, space: str) -> UsageError:
    cause = f"{character_name(space)} stands where YAML needs a plain space"
    return place.error(cause, "Replace each one in the file with a plain space.")


class _Builder:
    def __init__(self, events: Iterator[yaml.Event], name: str, max_size: int) -> None:
        self._events, self._name, self._max_size = events, name, max_size
        self._anchors: dict[str, YamlNode] = {}

    def document(self) -> YamlNode:
        starts = (event for event in self._events if isinstance(event, yaml.NodeEvent))
        documents = (self._node(event, 0) for event in starts)
        filled = (node for node in documents if not node.is_null)
        first = next(filled, YamlNode("", 1, bare=True))
        if second := next(filled, None):
            raise self._at(second.line).error("a second YAML document", "Keep one in the file.")
        return first

    def _at(self, line: int) -> Place:
        return Place(self._name, line)

    def _node(self, event: yaml.NodeEvent, depth: int) -> YamlNode:
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                cause = f"{quote(f'*{event.anchor}')} names no anchor above it"
                raise self._at(line).error(cause, _SYNTAX)
            return self._anchors[event.anchor]._replace(line=line)
        if (tag := getattr(event, "tag", None)) not in (None, "tag:yaml.org,2002:str"):
            raise self._at(line).error(f"the tag {quote(str(tag))} is not read", "Quote the value.")
        if isinstance(event, yaml.ScalarEvent):
            node = YamlNode(event.value, line, not event.style and not tag, len(event.value) + 1)
        else:
            node = self._collection(isinstance(event, yaml.MappingStartEvent), line, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, is_mapping: bool, line: int, depth: int) -> YamlNode:
        if depth >= MAX_DEPTH:
            raise self._at(line).too_deep()
        items: list[YamlNode] = []
        size, height = 1, 1
        while isinstance(event := next(self._events), yaml.NodeEvent):
            items.append(item := self._node(event, depth + 1))
            size, height = size + item.size, max(height, item.height + 1)
            if height > MAX_DEPTH:
                raise self._at(item.line).too_deep()
            if size > self._max_size:
                cause = f"aliases grow the file past {MAX_EXPANSION} times its size"
                raise self._at(item.line).error(cause, "Use fewer aliases.")
        return YamlNode(self._pairs(items) if is_mapping else items, line, False, size, height)

    def _pairs(self, items: list[YamlNode]) -> dict[str, YamlNode]:
        pairs: dict[str, YamlNode] = {}
        for key, node in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._at(key.line).error("a key must be text", _SYNTAX)
            if key.bare and (odd := _ODD_LAYOUT.match(key.value)):
                raise _odd_space(self._at(key.line), odd[1])
            if key.value in pairs:
                cause = f"duplicate key {quote(key.value)}, first on line {pairs[key.value].line}"
                raise self._at(key.line).error(cause, "Keep one of them.")
            pairs[key.value] = node if node.line == key.line else node._replace(line=key.line)
        return self._merged(pairs.pop("<<")) | pairs if "<<" in pairs else pairs

    def _merged(self, merge: YamlNode) -> dict[str, YamlNode]:
        bases = merge.value if isinstance(merge.value, list) else [merge]
        if not all(isinstance(base.value, dict) for base in bases):
            raise self._at(merge.line).error("`<<` merges only mappings", "Name one by its alias.")
        return {key: node for base in reversed(bases) for key, node in base.entries.items()}
