"""The English in which questions about a run are asked."""

import re

from scrubjay.index.terms import query_terms

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen"
)
CARDINALS = {word: value for value, word in enumerate(_UNITS.split())} | {"single": 1, "couple": 2, "dozen": 12}
CARDINALS |= {
    word: 10 * tens
    for tens, word in enumerate(("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"), 2)
}
ORDINALS = {re.sub("y$", "ie", word) + "th": value for word, value in CARDINALS.items()}
ORDINALS |= {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
_SAME = {"initial": 1, "initially": 1, "earliest": 1, "originally": 1, "penultimate": -2}
ORDINALS |= _SAME | dict.fromkeys(("last", "final", "latest", "finally", "recent", "recently"), -1)

# Kinds of event, and the words for them. Those with a particle come first.
_VERBS = (
    ("gained", r"pick\w* up"),
    (
        "entered",
        r"(?:go|goes|going|gone|went|got|get\w*|c[ao]m\w+|mov\w+|walk\w*|head\w*|travel\w*|navigat\w+|made it"
        r"|been|trips?|show\w* up|end\w* up)(?: back| over)? (?:to|at|into)",
    ),
    ("lost", r"(?:put\w*|set\w*|laid) (?:down|away)|let\w* go|(?:gave|giv\w+) up|(?:got|get\w*) rid"),
    (
        "gained",
        r"obtain\w*|acqui\w+|gain\w*|pick\w*|took|tak(?:e|es|en|ing)|grab\w*|collect\w*|g[eo]t(?:s|ting|ten)?"
        r"|retriev\w+|receiv\w+|fetch\w*|secur(?:e|ed|ing)|snag\w*|lift\w*",
    ),
    ("entered", r"arriv\w+|reach\w*|(?:re ?)?visit\w*|enter\w*|entry|return\w*|stop\w* (?:at|by)"),
    ("lost", r"los[ets]\w*|losing|drop\w*|put\w*|placed|placing|releas\w+|discard\w*|deposit\w*"),
    ("left", r"le(?:ave|aves|aving|ft)|depart\w*|exit\w*"),
    ("saw", r"saw|see|sees|seen|seeing|spot\w*|notic\w+|f(?:ind|inds|inding|ound)|observ(?:e|ed|ing)|encounter\w*"),
    ("read", r"read\w*|view\w*|open\w*|inspect\w*|look\w* at"),
    ("edited", r"edit\w*|modif\w+|chang\w+|wr[io]t\w+|creat\w+|patch\w*|updat\w+"),
    ("failed", r"fail\w*|error\w*|crash\w*|broke"),
    ("passed", r"pass\w*|succe\w+"),
    ("ran", r"ran|runs?|running|execut\w+|invok\w+"),
)
VERB = re.compile(r"\b(?:" + "|".join(f"({pattern})" for _, pattern in _VERBS) + r")\b")
STEP = r"(?:time ?steps?|steps?|turns?|actions?|moves?|things?|ticks?|commands?)"
LATER = (
    r"(?:there)?after\w*|later|following|follow(?:s|ed)?|next|subsequent\w*|succeeding|past|beyond|post|then"
    r"|onward\w*|forward|plus|add"
)
EARLIER = (
    r"before\w*|earlier|prior|preced\w+|previous\w*|ago|back\w*|ahead of|in advance|le(?:ading|d) up|pre|minus"
    r"|subtract|rewind|to go|(?:short|shy) of"
)
HOLDING = (
    r"inv(entory)?|on (it|him|her|them)|hold\w*|held|carry\w*|carried|possess\w*|in (its )?hands?"
    r"|(did|does) (it|the \w+) have"
)
# "What action did it take" gains nothing.
IDIOM = re.compile(
    rf"(?:tak\w+|took|execut\w+|get|got|ran|run|see|saw|observed?)(?= +(?:$|[$#^]|a +(?:step|turn)|(?:{LATER}|{EARLIER}"
    r"|at|on|in|by|when|right|just|immediately|directly|exactly|upon|once|place|to|for|the +[\^#]|between|from)\b)|$)"
)
# Ways to say that an item was gained which would otherwise read as a question about the inventory.
GAINS = re.compile(
    r"(?:(?:got|was|gets) )?(?:add\w*|enter\w*|appear\w*|land\w*|c[ao]m\w+|went|(?:end|show|turn)\w* up"
    r"|put)( @)?(?: (?:in|into|to))?(?: (?:the|its|his|her|their))?(?: \w+ s)? (?:inventory|possession|bag"
    r"|hands?)"
    r"|(?:g[eo]t\w*|took|tak\w+|gain\w*|la[iy]\w*)(?: (?:its|a))? (?:a?hold|possession|hands)(?: o[fn])?"
)
# With one of these, the question has a condition or a purpose that the log's events do not settle.
CONDITIONS = re.compile(
    r"\b(?:why|while|without|except|unless|not|never|only if|instead|should|could have|would have|explain|reason)\b"
)
# Words that any such question may have, and that therefore leave nothing unexplained.
FRAME = frozenset(
    query_terms(
        """agent robot player bot model assistant time times step steps timestep turn move action command thing tick
        item items object location place room file happen perform take took taken do done make made carry issue choose
        chose exactly immediately right directly straight tell give name list state say show identify report find know
        please many much often number count total occasion occurrence instance point moment episode run trajectory log
        hold held have inventory possess possession hand contain content observation see output reward score
        come came go went one two sooner earlier later order long pass elapse separate apart gap interval route path way
        shortest distinct different unique frequent common stay spend spent remain ever overall throughout entire whole
        course end start look consider like want need would could locate position currently carried execute occur use
        index altogether upon already still get got several separate kind think back respect relative
        complete receive chosen"""
    ).content
)


def is_frame(word: str) -> bool:
    return FRAME.issuperset(query_terms(word).content)


def verbs_in(text: str) -> list[tuple[re.Match[str], str]]:
    """Each with its kind of event."""
    return [(match, _VERBS[(match.lastindex or 1) - 1][0]) for match in VERB.finditer(text)]
