"""One long-term memory for all your AI agents, in Markdown that you own."""

from typing import TYPE_CHECKING

from scrubjay.domain.errors import ScrubjayError

if TYPE_CHECKING:
    from scrubjay.memory import AsyncMemory, Memory

__version__ = "0.1.0"
__all__ = ["AsyncMemory", "Memory", "ScrubjayError"]


def __getattr__(name: str) -> object:
    # The CLI imports this package too, and cannot afford the SDK's imports.
    if name in __all__:
        from scrubjay import memory

        return getattr(memory, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
