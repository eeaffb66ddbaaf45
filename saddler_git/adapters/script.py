"""Run modules of this package under another Python, in which the package is not installed.

Their source is passed on the command line, since our files may be hidden by the sandbox or be on
another machine. So they import only each other, the standard library and what that Python has.
"""

import json
from importlib.resources import files

import msgspec

_LOADER = """\
import json, sys, types
options, sources = map(json.loads, sys.argv[1:])
del sys.argv[1:]
for name, source in sources.items():
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec"), vars(module))
module.main(**options)
"""


def script(python: str, *modules: str, **options: object) -> tuple[str, ...]:
    """A command that loads `modules` in order, and calls `main(**options)` of the last."""
    sources = {f"{__package__}.{name}": _source(name) for name in ("rollout", *modules)}
    return python, "-c", _LOADER, msgspec.json.encode(options).decode(), json.dumps(sources)


def _source(module: str) -> str:
    return files(__package__).joinpath(f"{module.replace('.', '/')}.py").read_text("utf-8")
