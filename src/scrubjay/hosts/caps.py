"""Keeps what a hook prints under the size at which its host would replace or cut it."""

# Claude Code replaces more than 10,000 UTF-16 units by a preview. Codex cuts the middle out of more than 2,500 tokens,
# which it counts as 4 bytes each. So each cap is a number of bytes in an encoding.
_CAPS = {"claude-code": (2 * 9900, "utf-16-le"), "codex": (9900, "utf-8")}
# A block of this size is under both caps in English.
_CAPPED_TOKENS = 2400


def budget_for(host: str | None, tokens: int) -> int:
    """Lower a budget to what the host takes, since what is packed and then cut off still counts as given."""
    return min(tokens, _CAPPED_TOKENS) if host in _CAPS else tokens


def within_cap(host: str, blocks: str) -> str:
    """Drop whole items from the end of the blocks until they fit, and keep the closing tag."""
    if host not in _CAPS:
        return blocks
    most, encoding = _CAPS[host]
    closing = blocks[blocks.rfind("\n") :]
    while len(blocks.encode(encoding, "replace")) > most:
        # The packer lets only an item's citation begin a line with a bracket.
        kept = blocks.rpartition("\n[")[0]
        blocks = kept and kept + closing
    return blocks
