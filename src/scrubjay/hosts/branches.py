"""Follows the tree of a conversation, to tell which steps a rewind has left behind."""

from typing import Any

ROOT = 0
# The node of steps that the host itself marks as taken back.
UNDONE = -1


class Branches:
    """Each step belongs to the node that was current as it was read. A node is a turn, or one record."""

    def __init__(self, leaf: Any = None, from_start: bool = True) -> None:
        """`leaf` is the last record of the read before this one."""
        self.leaf, self.current = leaf, ROOT
        # The record that the latest one follows.
        self.before: Any = None
        # Whether the conversation may have been rewound. Only a read from the start can say which steps went.
        self.has_jumped = False
        # Whether the host deletes what is rewound, so that any step which is not read is abandoned too.
        self.deletes = False
        self._from_start = from_start
        self._parents = [ROOT]
        self._nodes: dict[Any, int] = {} if from_start or leaf is None else {leaf: ROOT}

    def follow(self, name: Any, parent: Any, opens: bool) -> None:
        """Go on from the record `parent`, in a node of its own if this record `opens` one."""
        if name in self._nodes:
            return
        if parent not in self._nodes:
            # Hosts leave records out of a transcript. Two that name the same missing parent still share it.
            self.has_jumped |= not self._from_start
            self._nodes[parent] = self.current
        self._move(self._nodes[parent])
        if opens:
            self.open()
        self.stay(name)
        self.before = parent

    def stay(self, name: Any) -> None:
        """Note a record that belongs to the current node, whatever parent it names."""
        self._nodes.setdefault(name, self.current)
        self.before, self.leaf = self.leaf, name

    def knows(self, name: Any) -> bool:
        return name in self._nodes

    def open(self) -> None:
        self._parents.append(self.current)
        self.current = len(self._parents) - 1

    def go_back(self, count: int) -> None:
        self.has_jumped = True
        for _ in range(min(count, len(self._parents))):
            self.current = self._parents[self.current]

    def _move(self, node: int) -> None:
        self.has_jumped |= node != self.current
        self.current = node

    def path(self) -> set[int]:
        """Return the nodes of the branch that goes on."""
        nodes, node = {ROOT}, self.current
        while node > ROOT:
            nodes.add(node)
            node = self._parents[node]
        return nodes
