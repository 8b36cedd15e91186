"""Refusing, before any work is done, to write over a file that the user would miss."""

from collections.abc import Callable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from cplcore.errors import InputError

_READ = ("file", "analysis_file", "table", "recipe")
_TABLES = ("output", "suspects")
_WRITTEN = (*_TABLES, "save_recipe")


def refuse_overwriting(given: Mapping[str, Any]) -> None:
    """`given` holds a command's parameters. `--save` has its own rule, in `Destination`."""
    paths = {name: Path(given[name]) for name in (*_READ, *_WRITTEN, "save") if given.get(name)}
    for written, other in product(filter(paths.get, _WRITTEN), paths):
        may_be_one = written == other or (written, other) == ("save_recipe", "recipe")
        if not may_be_one and _same(paths[written], paths[other]):
            raise _refusal(written, paths[other])
    for option in filter(paths.get, _TABLES):
        from cplcore.export.writers import writer_for

        if _holds(paths[option], _is_analysis):
            raise _refusal(option, f"the analysis {paths[option]}")
        writer_for(paths[option])  # which refuses a name that promises another format
    if _holds(paths.get("save_recipe"), _is_no_recipe):
        raise _refusal("save_recipe", f"{paths['save_recipe']}, which is not a recipe")


def _refusal(option: str, victim: object) -> InputError:
    return InputError(f"--{option.replace('_', '-')} would overwrite {victim}. Give another name.")


def _same(one: Path, other: Path) -> bool:
    return (
        one.samefile(other)
        if one.is_file() and other.is_file()
        else one.resolve() == other.resolve()
    )


def _holds(path: Path | None, test: Callable[[bytes], bool]) -> bool:
    """Whether there is a JSON file that passes `test`, or another file whose start does."""
    if path is None or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            start = file.read(100)
            return bool(start) and test(start + file.read() if b"{" in start[:10] else start)
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error


def _is_analysis(content: bytes) -> bool:
    from cplcore.review.file import is_analysis

    return is_analysis(content)


def _is_no_recipe(content: bytes) -> bool:
    from cplcore.tables import Recipe

    try:
        Recipe.from_json(content)
    except InputError:
        return True
    return False
