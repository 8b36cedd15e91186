"""Stepping through typed text. Columns are known by their names, spaces and signs included."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from cplcore.errors import InputError

LONGEST = 20_000  # characters: room for a rate for each of a thousand categories
_DEEPEST = 40  # brackets

_SPACE = re.compile(r"\s*")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_NEXT = re.compile(r"\w+|.", re.DOTALL)
_SPELLINGS = {"-": "−", "*": "×·", "/": "÷", "=": "≈"}


class Scanner:
    """Each method that finds what it looks for moves past it, and past the space that follows."""

    def __init__(self, text: str, names: Iterable[str], what: str, example: str) -> None:
        if len(text) > LONGEST:
            raise InputError(f"The {what} may have at most {LONGEST:,} characters.")
        self.text, self.at, self.what, self.example = text.strip(), 0, what, example
        self._names = sorted(filter(None, names), key=len, reverse=True)
        self._depth = 0

    @property
    def rest(self) -> str:
        return self.text[self.at :]

    def sees(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        """In either letter case, and without moving."""
        if isinstance(pattern, str):
            pattern = re.compile(pattern, re.IGNORECASE)
        return pattern.match(self.text, self.at)

    def take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        if found := self.sees(pattern):
            self.skip(found.end() - self.at)
        return found

    def skip(self, length: int) -> None:
        space = _SPACE.match(self.text, self.at + length)
        self.at = space.end() if space else len(self.text)

    def sign(self, sign: str) -> bool:
        return bool(self.take(f"[{re.escape(sign + _SPELLINGS.get(sign, ''))}]"))

    def word(self, word: str) -> bool:
        return bool(self.take(rf"{word}\b"))

    def expect(self, sign: str) -> None:
        if not self.sign(sign):
            self.fail(repr(sign))

    def expect_end(self) -> None:
        if self.rest:
            self.fail("the end")

    def quoted(self) -> str | None:
        found = self.take(_QUOTED)
        return found[1].replace('""', '"') if found else None

    def name_ahead(self) -> str:
        """The longest column name that stands here whole, or "". Its own case is preferred."""
        rest = self.rest
        found = [
            name
            for name in self._names
            if rest[: len(name)].casefold() == name.casefold()
            and not re.fullmatch(r"\w\w", rest[len(name) - 1 : len(name) + 1])
        ]
        longest = [name for name in found if len(name) == len(found[0])]
        exact = [name for name in longest if rest.startswith(name)]
        return exact[0] if exact else longest[0] if len(longest) == 1 else ""

    @contextmanager
    def deeper(self) -> Iterator[None]:
        if self._depth >= _DEEPEST:
            raise TooDeep(f"The {self.what} has too many brackets or signs inside one another.")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def fail(self, wanted: str) -> NoReturn:
        ahead = self.sees(_NEXT)
        found = f"has {ahead[0]!r}" if ahead else "ends"
        raise InputError(
            f"The {self.what} {found} where {wanted} should be. Write one like {self.example}."
        )


class TooDeep(InputError):
    """No other reading of the text is worth trying."""
