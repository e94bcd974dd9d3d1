"""Other ways to put the ALFWorld questions. They are model-written, and the parser was developed against them."""

import re

WORDS = ["zero", "one", "two", "three", "four", "five"]
NTH = {"first": "1st", "second": "2nd", "third": "3rd", "fourth": "4th", "last": "final"}
OFFSET = (
    "{N} {steps} {after} it {did} {x} for the {nth} time, what action did the agent take?",
    "The {nth} time the agent {did} {x}, what did it do {n} {steps} {later}?",
    "Which command was issued {n} {moves} {after} the {short} {noun} {x}?",
    "what happened {n} {turns} {following} {doing} {x} the {nth} time",
    "Tell me the action taken exactly {N} {steps} {after} {x} was {done} for the {short} time.",
    "Look at the {nth} time {x} was {done}. Go {forward} {n} {steps}: what was the action?",
    "On its {nth} {noun} {x}, what had the robot chosen to do {N} {turns} {later}?",
)
VERBS = {
    "obtaining": (
        ("picked up", "picking up", "picked up", "pickup of"),
        ("got", "grabbing", "acquired", "acquisition of"),
        ("took", "collecting", "taken", "time it grabbed"),
    ),
    "arriving at": (
        ("went to", "reaching", "visited", "visit to"),
        ("got to", "going to", "reached", "arrival at"),
        ("came to", "entering", "entered", "trip to"),
    ),
}
OTHERS = {
    r"What was in the inventory at step (\d+)\?": (
        "What was the agent carrying at step {}?",
        "At step #{}, which items did it hold?",
        "List what it had in hand on turn {}.",
        "inventory as of timestep {}",
    ),
    r"How many times did the agent arrive at (.+)\?": (
        "How often was {} visited?",
        "Count the trips to {}.",
        "On how many occasions did it go to the {}?",
        "What is the number of arrivals at {}?",
    ),
    r"Which was obtained first, (.+) or (.+)\?": (
        "Did it pick up {} or {} earlier?",
        "Of {} and {}, which one did the agent get first?",
        "Which came into its possession sooner: {} or {}?",
        "{} or {}: which was grabbed before the other?",
    ),
}


def reword(question, chance):
    text = question["question"]
    for pattern, forms in OTHERS.items():
        if match := re.fullmatch(pattern, text):
            return [form.format(*match.groups()) for form in forms]
    amount, way, verb, entity, nth = re.search(
        r"do (\w+) steps? (after|before) (obtaining|arriving at) (.+) for the (\w+) time", text
    ).groups()
    number, after = int(amount) if amount.isdigit() else WORDS.index(amount), way == "after"
    parts = {"n": number, "N": WORDS[number], "x": entity, "nth": nth, "short": NTH.get(nth, nth), "after": way}
    parts |= {f"{unit}s": unit + "s" * (number > 1) for unit in ("step", "move", "turn")}
    parts |= dict(
        zip(
            ("later", "following", "forward"),
            ("later", "following", "forward") if after else ("earlier", "prior to", "back"),
            strict=True,
        )
    )
    return [
        form.format(**parts, **dict(zip(("did", "doing", "done", "noun"), chance.choice(VERBS[verb]), strict=True)))
        for form in OFFSET
    ]
