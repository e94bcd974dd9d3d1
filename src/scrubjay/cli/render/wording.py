"""Counts, as every kind of result words them."""

from typing import Any

Body = dict[str, Any]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def counted(counts: dict[str, int]) -> str:
    return ", ".join(count(number, kind.removesuffix("s")) for kind, number in counts.items() if number) or "nothing"
