"""Refuses YAML that would take all the stack or all memory to load."""

import yaml

from scrubjay.domain import limits

# Aliases of aliases multiply, so a few lines can stand for billions of values.
_MOST_REPEATED_VALUES = 10_000


def checked(source: str) -> str:
    """The loader recurses in C, so depth must be checked before it runs."""
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    repeated = 0
    for values, event in enumerate(yaml.parse(source, yaml.CBaseLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values + repeated))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values + repeated - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
        elif isinstance(event, yaml.AliasEvent):
            # One that is not known yet is inside what it stands for.
            repeated += sizes.get(event.anchor, _MOST_REPEATED_VALUES + 1)
        if len(opened) > limits.NESTING or repeated > _MOST_REPEATED_VALUES:
            raise ValueError(
                f"it has over {limits.NESTING} levels, or aliases for over {_MOST_REPEATED_VALUES:,} values"
            )
    return source
