"""Write the API reference from each package's public names, and the commands' help."""

import inspect
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from sphinx.application import Sphinx
from sphinx.util.typing import stringify_annotation
from typer.main import get_command
from typer.testing import CliRunner

import remblai
from remblai import cli

REFERENCE = Path(__file__).parents[1] / "generated" / "reference"

_MEMBERS = "   :members:\n   :inherited-members:\n   :special-members: __call__\n"
_PLAIN_SIGN = re.compile(r"(`+).*?\1|(\||(?<=[( ])\*(?=\w))")


def public(module: ModuleType) -> dict[str, Any]:
    """Return a module's ``__all__``, or else what it defines without an underscore."""
    if hasattr(module, "__all__"):
        return {name: getattr(module, name) for name in module.__all__}
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", "") == module.__name__
    }


def packages(module: ModuleType) -> Iterator[ModuleType]:
    """Yield a module and the public ones below it."""
    yield module
    for value in public(module).values():
        if inspect.ismodule(value):
            yield from packages(value)


def api_page(module: ModuleType) -> str:
    """Return a module's page, in the reStructuredText that its docstrings use."""
    name = module.__name__
    page = f"{name}\n{'=' * len(name)}\n\n.. automodule:: {name}\n\n"
    for member, value in public(module).items():
        if inspect.isclass(value):
            page += f".. autoclass:: {member}\n{_MEMBERS}\n"
        elif callable(value):
            page += f".. autofunction:: {member}\n\n"
        elif not inspect.ismodule(value):
            page += f".. autodata:: {member}\n   :no-value:\n\n"
    return page


def help_page() -> str:
    """Return what ``--help`` prints for every command."""
    page = "# Command options\n\n[Commands](../../commands.md) explains them, with examples.\n"
    for name in cli.COMMANDS:
        subcommands = getattr(get_command(cli.app).commands[name], "commands", ())
        for words in [[name], *([name, subcommand] for subcommand in subcommands)]:
            shown = CliRunner().invoke(cli.app, [*words, "--help"], prog_name="remblai").output
            page += f"\n## {' '.join(words)}\n\n```text\n{shown}```\n"
    return page


def build(app: Sphinx) -> None:
    """Write all the pages."""
    shutil.rmtree(REFERENCE, ignore_errors=True)
    REFERENCE.mkdir(parents=True)
    for module in packages(remblai):
        (REFERENCE / f"{module.__name__}.rst").write_text(api_page(module), "utf-8")
    (REFERENCE / "options.md").write_text(help_page(), "utf-8")


def escape_signs(app: Sphinx, *arguments: Any) -> None:
    """Keep shapes such as (n, *grid) and norms such as |x| from being taken for markup."""
    lines = arguments[-1]
    for index, line in enumerate(lines):
        if line.strip() == "Examples":
            break
        lines[index] = _PLAIN_SIGN.sub(lambda sign: f"\\{sign[2]}" if sign[2] else sign[0], line)


def keep_colons(app: Sphinx, kind: str, *arguments: Any) -> None:
    """Open a property with an empty comment, or Napoleon takes "words:" for its type."""
    lines = arguments[-1]
    if kind in ("property", "attribute") and lines and ":" in lines[0]:
        lines[:0] = ["..", ""]


def show_result(app: Sphinx, kind: str, name: str, value: Any, *arguments: Any) -> Any:
    """Keep the type of a function's result, which links to its fields. Most others are `Any`."""
    returned = getattr(value, "__annotations__", {}).get("return")
    if kind not in ("function", "method") or returned in (None, Any):
        return None
    return arguments[1], stringify_annotation(returned, "smart")


def skip_foreign(app: Sphinx, kind: str, name: str, member: Any, *_: Any) -> bool | None:
    """Leave out what classes get from scikit-learn and from Python itself."""
    is_ours = (getattr(member, "__module__", None) or "").startswith("remblai")
    is_foreign = inspect.isroutine(member) and not is_ours and not hasattr(member, "attrname")
    is_bare_field = (member.__doc__ or "").startswith("Alias for field")
    return True if is_foreign or is_bare_field or name.endswith("_request") else None


def setup(app: Sphinx) -> dict[str, Any]:
    """Register with Sphinx."""
    app.connect("builder-inited", build)
    app.connect("autodoc-process-docstring", escape_signs, priority=100)
    app.connect("autodoc-process-docstring", keep_colons, priority=100)
    app.connect("autodoc-process-signature", show_result)
    app.connect("autodoc-skip-member", skip_foreign)
    return {"parallel_read_safe": True}
