"""The errors and warnings that callers may want to tell from others, and their messages' parts.

A message that mentions an argument is a `Message`. Any exception or warning can take one, and
the command line then puts its own flags in place of the arguments.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self, TypeAlias


class ConvergenceError(RuntimeError):
    """An iteration ended without an answer that can be trusted."""


class MemoryBudgetError(ValueError, MemoryError):
    """The memory limit is too small for the work; raised before any is done."""


class DrStableWarning(UserWarning):
    """The category of every warning from this package."""


class TwinError(RuntimeError):
    """A twin did not compile or start, or it disagreed with the array-API kernels."""


@dataclass(frozen=True)
class Argument:
    """What the caller knows a value as: `n_components`, `X`."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Setting:
    """An argument with a value, `metric="precomputed"`, or awaiting one, `original=`."""

    name: str
    value: str | None = None

    def __str__(self) -> str:
        return f"{self.name}=" if self.value is None else f'{self.name}="{self.value}"'


@dataclass(frozen=True)
class Phrase:
    """Words that suit only Python, and what to say in their place."""

    in_python: str
    elsewhere: Part

    def __str__(self) -> str:
        return self.in_python


Part: TypeAlias = str | Argument | Setting | Phrase


class Message(str):
    """Its parts' text for a Python user. Formatting or adding to it loses them, so nest it."""

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    @staticmethod
    def of(error: BaseException | str) -> Message:
        """What an error or a warning says, with its parts if it has any."""
        said = error.args[0] if isinstance(error, BaseException) and error.args else error
        return said if isinstance(said, Message) and said == str(error) else Message(str(error))

    def without_advice(self) -> Message:
        return Message(*(part for part in self.parts if not isinstance(part, Advice)))


class Advice(Message):
    """The part of a message that helps only a direct caller, and that others may replace."""
