"""Suggestions for a mistyped name."""

from collections.abc import Iterable


def nearest(given: str, choices: Iterable[str]) -> list[str]:
    from difflib import get_close_matches  # Only errors pay for the import.

    by_folded = {choice.casefold(): choice for choice in choices}
    return [by_folded[match] for match in get_close_matches(given.casefold(), by_folded)]
