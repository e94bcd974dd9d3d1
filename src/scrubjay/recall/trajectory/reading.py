"""Works out what a parsed question means, once for each way to settle what its words leave open."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from scrubjay.recall.trajectory.grammar import Node
from scrubjay.recall.trajectory.log import Log

MOST_LISTED = 50
# A question with more readings than this gets no answer.
_MOST_READINGS = 32

Value = TypeVar("Value")
StepAt = Callable[[int], dict[str, Any]]


class Misread(Exception):
    """The words fit a form, but not this log: one does not pick up a place. The reading is dropped."""


class Unsettled(Exception):
    """The reading is possible, and the log does not settle it. The question gets no answer."""


class FalsePremise(Exception):
    """The reading assumes something that the log does not have."""


class UnknownName(FalsePremise):
    """Any word may be the name of something that the log lacks, so this counts only if no other reading is left."""


class _Open(Exception):
    def __init__(self, options: int) -> None:
        self.options = options


class Reading:
    """One way to take a question, with its value or failure and the steps that it rests on."""

    def __init__(self, log: Log, step_at: StepAt, choices: tuple[int, ...]) -> None:
        self.log, self.step_at, self._choices = log, step_at, iter(choices)
        self.places: list[int] = []
        self.chain: list[str] = []
        self.value: Any = None
        self.failure: Exception | None = None
        # What "it" may stand for: the names so far.
        self.named: list[Any] = []

    def any_of(self, options: Iterable[Value]) -> Value:
        """Return one of the options. Other readings take the others."""
        distinct: list[Value] = []
        for option in options:
            if option not in distinct and len(distinct) <= _MOST_READINGS:
                distinct.append(option)
        if len(distinct) == 1:
            return distinct[0]
        if (choice := next(self._choices, None)) is None:
            raise _Open(len(distinct))
        return distinct[choice]

    def either(self, *options: Value) -> Value:
        return self.any_of(options)

    def evaluate(self, node: Any) -> Any:
        return node.meaning(self, *map(self.evaluate, node.parts)) if isinstance(node, Node) else node

    def cite(self, place: int, why: str = "") -> int:
        self.places.append(place)
        if why:
            self.chain.append(f"Step {self.log.numbers[place]}: {why}")
        return place


def readings(nodes: Iterable[Node], log: Log, step_at: StepAt) -> Iterator[Reading]:
    """Yield the readings that fit the log. If there are too many, the last is unsettled."""
    for node in nodes:
        waiting: list[tuple[int, ...]] = [()]
        done = 0
        while waiting:
            choices = waiting.pop()
            reading = Reading(log, step_at, choices)
            try:
                reading.value = reading.evaluate(node)
            except _Open as point:
                waiting += [(*choices, choice) for choice in reversed(range(point.options))]
                continue
            except Misread:
                continue
            except (Unsettled, FalsePremise) as failure:
                reading.failure = failure
            if (done := done + 1) >= _MOST_READINGS and waiting:
                reading.failure, waiting = Unsettled(), []
            yield reading


def known(value: Value | None) -> Value:
    if value is None or value == "":
        raise Unsettled
    return value


def listing(values: Sequence[object], separator: str = ", ", total: int = 0) -> str:
    """Join the values, and say how many are left out. `total` is how many there are, if these are only the first."""
    shown = [str(value) for value in values[:MOST_LISTED]]
    if (more := (total or len(values)) - MOST_LISTED) > 0:
        shown.append(f"and {more:,} more")
    return separator.join(shown)


def yes_or_no(true: object) -> str:
    return "yes" if true else "no"
