"""Tells the owner's conversations from others'. The provider has a copy of this file, so it imports nothing of ours.

Hermes knows who may talk to it, but not which of them is its owner. `scrubjay install hermes --owner` says so.
"""

from collections.abc import Collection

# Whoever types here is at the owner's machine.
_LOCAL = ("cli", "tui", "desktop", "acp")
_DIRECT = ("dm", "direct", "private")


def is_the_owners(platform: str, chat_type: str | None, user_id: object, owners: Collection[str]) -> bool:
    """`PLATFORM:*` is for a platform that names no users, such as the API server, and that only the owner can reach."""
    if platform in _LOCAL or f"{platform}:*" in owners:
        return not chat_type or chat_type in _DIRECT
    return chat_type in _DIRECT and f"{platform}:{user_id}" in owners
