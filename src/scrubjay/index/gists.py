"""Says in a few sentences what a request asks, what a reply reports, and what it leaves open."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scrubjay.domain.todos import BULLET
from scrubjay.index.marks import CHECKS_PASS
from scrubjay.index.paragraphs import paragraphs, plain_sentences
from scrubjay.index.steering import subject_terms

GIST_CHARS = 500
# Only so much of either end of a message is read.
_READ_CHARS, _BEFORE_TITLE_CHARS = 4000, 200
_MOST_LEFT, _LEFT_CHARS = 4, 220
_TITLE = re.compile(r"(?m)^#{1,2} +(?:(?:Implementation )?Plan[:-] *)?(\S.*)")
_NO_TITLE = re.compile(r"(?i)(?:context|overview|summary|background|problem|goal|plan|task|instructions?)\W*$")
_LEAD_IN = re.compile(
    r"(?i)(?:(?:hi|hey|ok(?:ay)?|so|now|please|(?:can|could|would) (?:you|we)|let'?s|i(?: would|'d) like (?:you )?to"
    r"|i (?:want|need) (?:you )?to|help me)[ ,:]+)+"
)
_ANNOUNCES = re.compile(
    r"(?i)(?:here(?:'s| is| are) (?:a |the |my )?(?:\w+ )?(?:summary|what|changes)"
    r"|(?:summary|changes)(?: (?:of|made)\b.*)?:$"
    r"|what (?:was |I )?(?:changed|done|did):$)"
)
_OPEN_HEADING = re.compile(
    r"(?i)(?:what'?s |what |still )?(?:left|remain(?:s|ing)|next steps?|to.?dos?|follow.?ups?|not (?:yet )?done"
    r"|outstanding|open(?: items| questions)?|pending)\b[\w ]{0,24}:$"
)
_LEAVES_OPEN = re.compile(
    r"(?i)\bstill (?:needs?|to (?:do|be)|fail(?:s|ing)|open|missing|broken|red|pending|have to|left)\b"
    r"|\b(?:not yet|yet to be) (?:\w+ed|done|run|written)\b|\b(?:have|has)(?:n't| not) .{0,60}\byet\b"
    r"|n't .{0,30}\w+ed yet\b"
    r"|\b(?:remains?|left) (?:to (?:do|be)|open|unfixed|undone|for)\b"
    r"|^(?:next|todo|remaining|left|open)(?: up| steps?)?[:,] \S"
    r"|\b(?:the next step|what's left|what remains|the remaining (?:\w+ )?(?:work|step|task)s?) (?:is|are)\b"
    r"|\b(?:tomorrow|next (?:time|session))\b.{0,20}\b(?:we|i)\b|\b(?:we|i)\b.{0,80}\btomorrow\b"
    r"|^you(?:'ll| will) need to\b"
)
_FAILS = re.compile(
    r"(?i)\b[1-9]\d* (?:\w+ )?fail|\b(?:still|is|are) (?:fail|red)|\bfails\b"
    r"|(?:not|n't) (?:\w+ )?pass|\bexcept\b"
)
_NOT_OURS = re.compile(
    r"(?i)(?:pre-?existing|unrelated).{0,60}(?:fail|error)"
    r"|(?:fail|error).{0,80}(?:pre-?existing|unrelated)"
)
_ABOUT_TO = re.compile(
    r"(?i)(?:\w+[,.!] |now |first )?"
    r"(?:let me (?!know)|i'll (?:now |first )?(?:start|begin|look|check|read|explore|run)\b)"
    r"|(?:now|next)\b.*:$"
)
_OFFERS = re.compile(
    r"(?i)[?？][*)\"]*$|^(?:let me know (?:which|when|how|what)|ready (?:to (?:commit|push)|for (?:your|review)))\b"
)
_COURTESY = re.compile(
    r"(?i)anything else|(?:how|what) (?:can|may) i (?:help|do)|what would you like|what(?:'s| is) next"
)


class Reply(NamedTuple):
    gist: str
    # What it says remains to be done.
    left: list[str]
    # What it ends by asking or offering.
    question: str
    # It says that the checks pass, or that what fails is no fault of this work.
    clears_checks: bool
    # It ends by saying what the agent is about to do.
    goes_on: bool


def cut(text: str, length: int) -> str:
    """Return a text on one line, cut after a word if it is longer than this."""
    text = " ".join(text[: 4 * length].split())
    if len(text) <= length:
        return text
    whole_words = text[:length].rpartition(" ")[0]
    return f"{(whole_words if len(whole_words) > length // 2 else text[: length - 1]).rstrip(' ,;:.')}…"


def headline(request: str) -> str:
    """Return a request without the words that lead up to it."""
    words = request[lead_in.end() :] if (lead_in := _LEAD_IN.match(request)) else request
    return words[0].upper() + words[1:] if words.partition(" ")[0].rstrip(":,").isalpha() else words or request


def _prose(message: str) -> Iterator[tuple[str, bool]]:
    """Yield each sentence outside code and tables, and whether it is an item of a list."""
    for paragraph in paragraphs(message):
        for sentence in () if paragraph.is_code else plain_sentences(paragraph.text):
            if not sentence.startswith("|"):
                bullet = BULLET.match(sentence)
                yield sentence[bullet.end() if bullet else 0 :], bool(bullet)


def _joined(sentences: list[str]) -> str:
    ended = (sentence if sentence[-1:] in ".:!?;,。" else f"{sentence};" for sentence in sentences)
    return cut(" ".join(ended), GIST_CHARS).rstrip(";")


def read_request(message: str) -> tuple[str, str]:
    """Return a plan's title or "", and what the message asks for."""
    message = message[:_READ_CHARS]
    # A comment in pasted code looks like a heading, but is not near the start with another below it.
    if not ((title := _TITLE.search(message)) and title.start() < _BEFORE_TITLE_CHARS and "\n## " in message):
        return "", cut(message, GIST_CHARS)
    body = [sentence for sentence, _ in _prose(message[title.end() :]) if not _NO_TITLE.match(sentence)]
    return "" if _NO_TITLE.match(title[1]) else cut(title[1], GIST_CHARS // 4), _joined(body)


def read_reply(message: str) -> Reply:
    if len(message) > 2 * _READ_CHARS:
        message = f"{message[:_READ_CHARS]}\n\n{message[-_READ_CHARS:].partition(chr(10))[2]}"
    sentences, told, left, is_listing = list(_prose(message)), [], [], False
    asks = [text for text, _ in sentences[-2:] if _OFFERS.search(text) and not _COURTESY.search(text)]
    for place, (text, is_item) in enumerate(sentences):
        is_listing = is_listing and (is_item or sentences[place - 1][0].endswith(":"))
        if _OPEN_HEADING.match(text):
            is_listing = True
        elif text in asks:
            continue
        elif is_listing or _LEAVES_OPEN.search(text[:GIST_CHARS]):
            left.append(cut(text, _LEFT_CHARS))
        elif not _ANNOUNCES.match(text):
            told.append(text)
    clears = bool(_NOT_OURS.search(message) or (CHECKS_PASS.search(message) and not _FAILS.search(message)))
    goes_on = not asks and any(_ABOUT_TO.match(text) for text, _ in sentences[-1:])
    # "All done. Tests pass." opens many a report, and says nothing of this one.
    first = next((place for place, text in enumerate(told) if subject_terms(text)), 0)
    return Reply(_joined(told[first:]), left[:_MOST_LEFT], cut(asks[0], _LEFT_CHARS) if asks else "", clears, goes_on)
