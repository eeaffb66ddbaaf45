"""A parsed `saddler.yaml`: it gives the settings, and the line of each key for errors."""

from dataclasses import dataclass
from typing import Literal, TypeVar

from saddler_git.config.convert import Converter
from saddler_git.config.rules import mistakes
from saddler_git.config.settings import OptimizerSettings, Settings
from saddler_git.config.text import Place
from saddler_git.config.yaml_nodes import YamlNode

T = TypeVar("T")

_OPTIMIZER_KEYS = tuple(key for key in OptimizerSettings.__struct_fields__ if key != "options")


@dataclass(frozen=True)
class Document:
    name: str
    root: YamlNode

    def settings(self, prefix: str) -> Settings:
        """Read and check the settings. `prefix` is the file's folder within the repository."""
        version = self._node("version").data()
        if isinstance(version, int) and version > 1:
            cause = f"version {version} is newer than this git saddler reads"
            raise self.place("version").error(cause, "Upgrade it, or write `version: 1`.")
        settings = Converter(self.name).struct(self._node(), Settings)
        for mistake in mistakes(settings, prefix):
            raise self.place(*mistake.key).error(mistake.cause, mistake.remedy)
        return settings

    def options(
        self, section: Literal["optimizer", "run"], values: dict[str, object], kind: type[T]
    ) -> T:
        node = self._node(section, "options")
        if node.data() != values:  # Overridden since the file was read, so no line applies.
            node = YamlNode.of(values)._replace(line=0 if values else node.line)
        if section == "optimizer":
            return Converter(self.name).struct(node, kind, "optimizer", _OPTIMIZER_KEYS)
        return Converter(self.name).struct(node, kind, "run.options")

    def place(self, *key: str | int) -> Place:
        """The location of this key or, if it is missing, of the nearest enclosing key."""
        return Place(self.name, self._node(*key).line)

    def _node(self, *key: str | int) -> YamlNode:
        node = _expand_shorthand(self.root)
        for step in key:
            if isinstance(step, int) and isinstance(node.value, list):
                node = node.value[step]
            else:
                node = node.entries.get(str(step), YamlNode("", node.line, bare=True))
        return node


def _expand_shorthand(root: YamlNode) -> YamlNode:
    """Expand `cases: SOURCE`, and gather the provider's own keys under `optimizer.options`."""
    sections = dict(root.entries)
    if (cases := sections.get("cases")) and not isinstance(cases.value, dict):
        sections["cases"] = YamlNode({"source": cases}, cases.line)
    if (optimizer := sections.get("optimizer")) and optimizer.entries:
        own = dict(optimizer.entries)
        shared = {key: own.pop(key) for key in _OPTIMIZER_KEYS if key in own}
        shared["options"] = YamlNode(own, optimizer.line)
        sections["optimizer"] = YamlNode(shared, optimizer.line)
    return root._replace(value=sections) if sections else root
