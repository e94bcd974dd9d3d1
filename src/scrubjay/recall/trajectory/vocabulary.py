"""The English in which questions about a run are asked."""

import re

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
CARDINALS = {word: value for value, word in enumerate(_UNITS.split())}
CARDINALS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
ORDINALS = {re.sub("y$", "ie", word) + "th": value for word, value in CARDINALS.items() if value}
ORDINALS |= {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
ORDINALS |= {"initial": 1, "earliest": 1, "last": -1, "final": -1, "latest": -1, "penultimate": -2}

# The only words that may be passed over, wherever they stand. None of them changes what is asked.
FILLER = (
    "the|a|an|its|his|her|their|please|actually|very|really|altogether|overall|in total|in all"
    "|(agent|robot|player) s"
    "|(in|during|over|throughout|across|of) (the|this) [whole|entire] (run|episode|trajectory|log|game|session)"
)

# Forms use these by name. `grammar` has the notation.
PHRASES = {
    "AGENT": "it|agent|robot|player|bot|assistant|he|she|they|i|we|you",
    "BE": "is|are|was|were|been|being|(has|have|had) been|got|gets?",
    "IS": "is|are|was|were|s",
    "DID": "did|does|do|was|were|is|are",
    # "What had it taken at step 5?" is not about that step alone.
    "HAD": "has|have|had",
    "WHICH": "which|what",
    "TELL": "[(can|could) you] (tell me|give me|show me|show|list|name|state|report)",
    "STEP": "step|timestep|time step|turn|tick",
    "STEPS": "steps?|timesteps?|time steps?|turns?|ticks?|moves?|actions?",
    "ACTION": "action|move|tool call",
    "ACTIONS": "actions|moves|tool calls",
    "DO": "do|did|done|take|took|taken|perform|performed|issue|issued|execute|executed|make|made|choose|chose|chosen",
    "RIGHT": "right|just|immediately|directly|straight",
    "AFTER": "after|following",
    "BEFORE": "before|prior to|preceding",
    "PLACE": "place|location|room|spot",
    "PLACES": "places|locations|rooms|spots",
    "ITEM": "item|object|thing",
    "ITEMS": "items|objects|things",
    "HOLD": "hold|holds|holding|held|carry|carries|carrying|carried|possess"
    "|(have|has|had) [in (hands?|inventory)|(on|with) it]",
    "INVENTORY": "inventory|hands?|possession",
    "IN": "in|at|on|inside",
    "TIMES": "how many times|how often|[on] how many occasions|how many (separate|different) times",
    "END": "end|finish",
}

_GO = (
    "go|goes|going|gone|went|get|gets|getting|got|come|comes|coming|came|move[sd]?|moving|walk*|head*|travel*"
    "|navigat*|made it|make it"
)
# For each sense, its kind of event and its words, in every form and as nouns. A sense is narrower than a kind: to
# drop a thing is only one way to lose it.
VERBS = {
    "obtain": (
        "gained",
        "obtain*|acquir*|acquisitions?|gain*|get|gets|getting|got|gotten|receiv*|(get|got|getting) hold"
        "|(come|came) into possession",
    ),
    "take": (
        "gained",
        "take|takes|taking|took|taken|pickups?|(pick|picks|picked|picking) [up]|grab*|collect*|fetch*|retriev*|lift*",
    ),
    "lose": ("lost", "lose|loses|losing|lost|(get|got|getting) rid|let* go"),
    "drop": ("lost", "drop*|(put|puts|putting) [down|away]|(set|sets|setting) down|place[ds]?|placing"),
    "abandon": ("lost", "leave|leaves|leaving|left"),
    "enter": ("entered", f"({_GO}) (to|into)|arriv* [at|in]|reach*|enter*|entry|entries|trips? to"),
    "visit": ("entered", "visit* [to]|been (to|in)"),
    "return": ("entered", f"({_GO}) back (to|into)|return* to|revisit*|reenter*|re enter*"),
    "leave": ("left", "leave|leaves|leaving|left|exit|exits|exited|exiting|depart* [from]"),
    "see": ("saw", "see|sees|seeing|saw|seen|spot|spotted|notic*"),
    "read": ("read", "read|reads|reading|view|views|viewed|viewing|open|opens|opened|opening|look* at"),
    "edit": ("edited", "edit|edits|edited|editing|modif*|change[ds]?|changing|updat*"),
    "write": ("edited", "write|writes|wrote|written|writing|creat*"),
    "run": ("ran", "run|runs|running|ran|execut*|invok*|call|calls|called|calling"),
    "fail": ("failed", "fail|fails|failed|failing|failures?"),
    "pass": ("passed", "pass|passes|passed|passing|succeed*"),
}
# How the actions of a narrow sense begin.
ACTION_WORDS = {
    "take": ("take", "pick", "get", "grab", "collect"),
    "drop": ("drop", "put", "move", "place"),
}
