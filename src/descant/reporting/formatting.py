"""How the terminal and the pages write numbers, tables and users' text."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from descant.validation.intervals import Interval


@dataclass(frozen=True)
class TextTable:
    """A table, of which the first `left` columns are words."""

    title: str
    heads: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    left: int = 1


def printable(text: object) -> str:
    """Text whose control characters are spelled out, so that they cannot act."""
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in ("Cc", "Cs") or "\u202a" <= char <= "\u202e"
        else char
        for char in str(text)
    )


def number(value: float, signed: bool = False, digits: int = 4) -> str:
    """A number to so many significant digits, or to the nearest whole one if it is large.

    >>> number(0.123456), number(12345.6), number(0.5, signed=True), number(float("nan"))
    ('0.1235', '12,346', '+0.5000', 'n/a')
    """
    if math.isnan(value):
        return "n/a"
    sign = "+" if signed else ""
    if not value:
        return "0"
    whole = min(10**digits, 1000) - 0.5 <= abs(value) < 1e12
    return format(value, f"{sign},.0f" if whole else f"{sign}#.{digits}g").rstrip(".")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def interval_text(interval: "Interval", signed: bool = False, digits: int = 4) -> str:
    return f"{number(interval.low, signed, digits)} to {number(interval.high, signed, digits)}"
