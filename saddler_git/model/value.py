"""What all values share."""

from hashlib import blake2b

import msgspec


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """Immutable, and stored as JSON under its field names: renaming a field changes the format."""


class Tagged(Value, frozen=True, tag_field="type"):
    """A value whose JSON has a `type`. Each subclass spells out its tag, which never changes."""


class Report(Value, frozen=True, omit_defaults=False):
    """What `--json` prints. Every field is there, and programs may rely on its name for ever."""


def digest(*parts: object) -> str:
    """A name for some content that is the same in every process and on every machine."""
    return blake2b(msgspec.json.encode(parts, order="sorted"), digest_size=10).hexdigest()
