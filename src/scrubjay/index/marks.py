"""What a piece of a coding conversation does, as its wording tells: it explains, guesses or lays down a rule."""

import re

_WORDS = {
    "explains": """because since cause caused causes causing due reason therefore otherwise means meant why
        culprit turns turned""",
    "guesses": "might maybe probably likely possibly perhaps suspect seems guess",
    "fixes": "fix fixed fixes resolved solution workaround solved",
    "reports": "added removed implemented replaced changed updated renamed moved now committed merged done deleted",
    "reverses": """remove removed removing delete deleted drop dropped dropping replace replaced replacing revert
        reverted longer anymore instead switch switched switching rid gone ditched moved migrated""",
    "weighs": "instead rather but however whereas tradeoff simpler recommend avoid avoids better vs prefer",
    "negates": """not no never cannot without don't dont doesn't doesnt isn't wasn't can't won't didn't aren't
        shouldn't wouldn't""",
    "prescribes": """always never don't dont should shouldn't must sure prefer instead only avoid want stop rather
        remember every""",
    "speaks_for_all": "we our us let's lets we're",
}
_PATTERNS = {
    "narrates": r"(?:^|[.!] )(?:now,? |first,? |next,? )?"
    r"(?:let me|i'll|i will|i need to|now i|now (?:update|add|run))\b",
    "corrects": r"\A\W*(?:no|nope|wait|actually|hmm+|not|don'?t|why|but|stop|oh|sorry)\b",
    "complains": r"\A(?:\S+ ){0,4}still\b[^?]*\Z|\b(?:still (?:\w+ )?(?:not|no|fail|get|see|broken|happen|\w+n'?t)"
    r"|same (?:error|issue|problem)|(?:fail\w*|broke\w*|happen\w*|hung|hangs|crash\w*) again"
    r"|(?:did|does)(?:n'?t| not) (?:work|help|fix))",
    "agrees": r"\A\W*(?:you'?re (?:\w+ )?right|good (?:point|catch|call)|sorry|my (?:mistake|bad)|understood|got it"
    r"|fair|right|agreed|makes sense|ah|i see|noted)\b",
    "table": r"(?m)^ *\|",
    "quotes_a_command": r"```(?:ba|z)?sh|`[a-z./][\w./-]+ [\w:./-]",
}
_HEADINGS = {
    "under_a_cause": re.compile(r"(?i)cause|problem|context|why|issue|bug|reason|rationale|background|motivation"),
    "under_a_checklist": re.compile(r"(?i)verif|test|files?\b|step"),
}
MARKS = {name: 1 << bit for bit, name in enumerate((*_WORDS, *_PATTERNS, *_HEADINGS, "asks", "introduces"))}
CHECKS_PASS = re.compile(r"(?i)\b(?:tests?|lint|checks?|builds?)\b.{0,30}\b(?:pass|clean|green|succe)")

_WORD = re.compile(r"[a-z']+")
_MARKS_OF_WORD = {
    word: sum(MARKS[name] for name, others in _WORDS.items() if word in others.split())
    for words in _WORDS.values()
    for word in words.split()
}
_COMPILED = {MARKS[name]: re.compile(pattern) for name, pattern in _PATTERNS.items()}


def marks_of(text: str, heading: str = "") -> int:
    """Return the bits of `MARKS` that this text has. Only English wording is read."""
    text, marks = text.lower().replace("’", "'"), 0
    for word in _MARKS_OF_WORD.keys() & _WORD.findall(text):
        marks |= _MARKS_OF_WORD[word]
    for bit, pattern in _COMPILED.items():
        if pattern.search(text):
            marks |= bit
    for name, pattern in _HEADINGS.items() if heading else ():
        if pattern.search(heading):
            marks |= MARKS[name]
    ending = text.rstrip("* ")[-1:]
    return marks | MARKS["asks"] * (ending in ("?", "？")) | MARKS["introduces"] * (ending == ":")
