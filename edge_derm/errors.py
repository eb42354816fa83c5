"""Mistakes that a user can put right, as opposed to faults in edge-derm."""

from collections.abc import Iterable
from difflib import get_close_matches

# What code raises when it takes the form of a document for granted, and the document has another.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class UserError(Exception):
    """The message names the cause, the place and the way out. Commands exit with 2."""


class UnreadableImage(UserError):
    """One image could not be turned into pixels. Other images may be fine."""


def unknown_name(kind: str, name: str, known: Iterable[str], hint: str = "") -> UserError:
    """The error for a mistyped name, with the nearest known one. `hint` replaces the full list."""
    names = list(known)
    nearest = get_close_matches(name, names, n=1)
    suggestion = f' Did you mean "{nearest[0]}"?' if nearest else ""
    return UserError(
        f'Unknown {kind} "{name}".{suggestion}\n{hint or "Choose from: " + ", ".join(names) + "."}'
    )


def require_between(option: str, value: float | None, lowest: float, highest: float) -> None:
    if value is not None and not lowest <= value <= highest:
        raise UserError(f"{option} must be between {lowest} and {highest}, not {value}.")
