"""The prompts: Markdown templates in the package, which a repository can override by name."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import jinja2

from saddler_git.model.errors import UsageError
from saddler_git.model.value import Value
from saddler_git.optimizer.replies import schema_of

OVERRIDES = ".saddler/prompts"
BUILT_IN = Path(__file__).with_name("markdown")


class Prompts:
    def __init__(self, overrides: Path) -> None:
        self._overrides = overrides
        built_in = jinja2.FileSystemLoader(BUILT_IN)
        own = jinja2.FileSystemLoader(overrides)
        self._templates = jinja2.Environment(
            loader=jinja2.ChoiceLoader([own, built_in, jinja2.PrefixLoader({"builtin": built_in})]),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )

    def check(self) -> None:
        names = sorted(path.name for path in BUILT_IN.iterdir())
        for path in sorted(self._overrides.glob("*.md")):
            if path.name not in names:
                raise UsageError(
                    f"{path} overrides no prompt.", f"The prompts are {', '.join(names)}."
                )
            with self._explained(path.name):
                self._templates.get_template(path.name)

    def render(self, name: str, reply: type[Value], variables: Mapping[str, object]) -> str:
        variables = {**variables, "schema": json.dumps(schema_of(reply))}
        with self._explained(f"{name}.md"):
            return self._templates.get_template(f"{name}.md").render(variables)

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        remedy = f"Correct your prompts in {self._overrides}."
        try:
            yield
        except jinja2.TemplateSyntaxError as error:
            raise UsageError(f"{error.filename}:{error.lineno}: {error.message}", remedy) from error
        except RecursionError as error:
            cause = f"The prompt {name} refers to itself. Ours is named builtin/{name}."
            raise UsageError(cause, remedy) from error
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise UsageError(f"The prompt {name} cannot be written: {error}", remedy) from error
