"""The one error that bad input raises."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any


class DescantError(ValueError):
    """The input cannot be used. The message names the cause and the cure."""


def listing(items: Iterable[object], most: int = 5) -> str:
    """Quote the first few items for a message.

    >>> listing("abcdefg", most=2)
    "'a', 'b' and 5 more"
    """
    every = list(items)
    shown = ", ".join(
        repr(item[:60]) if isinstance(item, str) else str(item) for item in every[:most]
    )
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def require_range(name: str, value: float | None, low: float, high: float = float("inf")) -> None:
    """Refuse an option that is set outside [low, high]."""
    if value is not None and not low <= value <= high:
        bounds = f"at least {low:g}" if high == float("inf") else f"between {low:g} and {high:g}"
        raise DescantError(f"{name} must be {bounds}, not {value}")


def require_count(name: str, value: Any, most: float = float("inf")) -> int:
    """An option that must be a whole number, from 1 up."""
    if not isinstance(value, Integral):
        raise DescantError(f"{name} must be a whole number, not {value!r}")
    require_range(name, int(value), 1, most)
    return int(value)


def require_table_size(method: str, cells: int, most: int = 20_000_000) -> None:
    """Refuse a method whose fitted tables would be too large to hold or save."""
    if cells > most:
        raise DescantError(
            f"{method} would need {cells:,} numbers, and the limit is {most:,}: "
            "use fewer members, or choose another method"
        )


def cause_of(error: BaseException) -> str:
    """Why someone else's code failed, in one short line."""
    text = str(error).strip().partition("\n")[0][:200]
    return text if isinstance(error, DescantError) else f"{type(error).__name__}: {text}"
