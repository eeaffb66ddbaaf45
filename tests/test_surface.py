"""What plug-ins are written against. A later release may add to it, and change nothing."""

from dataclasses import fields
from inspect import signature

import saddler_git
from saddler_git.config.project import Project
from saddler_git.optimizer.provider import Tool


def shape(name):
    """Parameter names, with `*` before those that cannot be given by position."""
    parameters = signature(getattr(saddler_git, name)).parameters.values()
    return " ".join("*" * (p.kind == p.KEYWORD_ONLY) + p.name for p in parameters)


def members(protocol):
    return [name for name in vars(protocol) if not name.startswith("_")]


def test_the_public_names_and_their_shapes():
    protocols = {
        "Project": ["options", "locate"],
        "Conversation": [
            *("prompt", "model", "tools", "folder", "program", "report", "submit"),
            *("max_usd", "request", "run", "note"),
        ],
    }
    calls = {
        "make_case": "id input expected *group *files *must_pass *extra *content",
        "Suite": "*cases *command *judge *protected *env *guidance *version *batch",
        "Usage": "usd tokens",
        "Tokens": "input cached output unsplit",
        "UsageError": "cause remedy",
    }
    assert sorted(saddler_git.__all__) == sorted([*protocols, *calls])
    assert {name: members(getattr(saddler_git, name)) for name in protocols} == protocols
    assert {name: shape(name) for name in calls} == calls
    assert [field.name for field in fields(Tool)] == ["name", "description", "schema", "call"]


def test_the_project_that_a_plug_in_gets_is_as_promised():
    for name in members(saddler_git.Project):
        promised, given = (signature(getattr(c, name)) for c in (saddler_git.Project, Project))
        assert str(promised) == str(given)
