"""Judges a value by its looks: a stand-in, words, code, or something that no person would have made up."""

import re

REDACTED = "[REDACTED]"

_VARIABLE = r"[A-Za-z_][\w.-]*+"
_PLACEHOLDER = re.compile(
    rf"""\\?\$(?:[A-Z_][A-Z0-9_]*+|[a-z_]++|[a-z]{{2,}}+(?:[A-Z][a-z]{{2,}}+)++|\d|env:\w++)
    |\\?[$\#%]?\{{\{{?\ ?{_VARIABLE}(?:[:(\[|\ ].*)?\}}?\}}|\$?\{{\{{(?:[\ .-].*)?|\$\{{\w++:[-?]?.*
    |\$\([a-z][\w./-]++(?:\ .*|\))?|\$\(\w++\)
    |<[|/]?[A-Za-z][\w\ '|./-]*+>|<[a-z-]++|<!--|<%=?(?:\ .*)?|<<[-~]?['"]?[A-Z]++['"]?
    |\[[A-Za-z][A-Za-z_\ ]*+\]|%\w++%|%(?:\(\w++\))?[sqvd]|\{{\}}|__[A-Z_]++__|@[A-Za-z_.]++@
    |(?:[\w-]{{0,14}}[_-])?(?:[*•]{{3,}}+|[xX]{{3,}}+)[xX*_-]*+|[\w-]{{0,24}}(?:\.{{3}}|…)[\w<>.-]{{0,30}}|[^\w\s]{{1,4}}
    |[\w-]{{0,14}}REDACTED[A-Z_]*+|(?:op|vault|secret)://.*|arn:aws.*|!(?:Ref|Sub|GetAtt|secret|vault|env)
    |(?i:(?:[a-z]{{2,4}}[_-]){{0,2}}(?:your|insert|replace)[_\ -][a-z_\ -]*+|[a-z_-]{{1,40}}[_-]here
    |true|false|enabled|disabled|null|nil|none|undefined|yes|no|on|off|todo|tbd|n/a|redacted|placeholder|required|optional)""",
    re.VERBOSE,
)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_TECHNICAL = re.compile(
    r"(?i:u?int|float|base|sha|utf|oauth|argon|ed|aes|[rh]s|x|\b[uif])-?(?:2|8|16|32|64|128|256|512|509|25519)(?!\d)"
    r"|(?:V|(?<![A-Za-z])v)\d\b"
)
_UNSPEAKABLE = re.compile(r"(?i)[b-df-hj-np-tv-xz]{6}")
_WORDS = re.compile(r"\w++(?:[ ./:'-]\w++)*+")
_CODE = re.compile(
    r"""[&*!(\[{@$]{0,2}(?:\.{3})?(?P<names>[A-Za-z_]\w*+(?:(?:[?!]?\.|::|->)[A-Za-z_]\w*+)*+)
    (?:[!?]?(?:\[\])?[)\]}>,;:.]*+|(?P<opens>!?[(\[<{])(?P<rest>[a-z]?["'`].*|[\w.,:;&*$/'"`()\[\]<>{}=?!+\\|-]*+))""",
    re.VERBOSE,
)
_LOCATION = re.compile(
    r"(?:~|\.{1,2}|\$\w+|[A-Z]:)?(?:[/\\]{1,2}[\w.@-]++)++/?|https?://[^@\s]*+"
    r"|[\w./-]+\.(?:json|ya?ml|toml|txt|pem|key|env|md|py|go|[jt]sx?)(?::\d+)*"
)
_UUID_OR_HASH = re.compile(r"[0-9a-fA-F-]+")


def is_placeholder(value: str) -> bool:
    """Tell whether it stands for a value, as `$TOKEN`, `<your key>` and `***` do."""
    return bool(_PLACEHOLDER.fullmatch(value) or _PLACEHOLDER.fullmatch(value.rstrip("\\\"'`.,;:)}")))


def is_words(value: str) -> bool:
    """Tell whether it is made of words alone, however they are joined."""
    if not _WORDS.fullmatch(value):
        return False
    pieces = _PIECE.findall(_TECHNICAL.sub("_word_", value))
    if any(piece.isdigit() or len(piece) > 24 or _UNSPEAKABLE.search(piece) for piece in pieces):
        return False
    return len(pieces) <= 2 or sum(map(len, pieces)) >= 3 * len(pieces) or value.islower()


def is_code(value: str) -> bool:
    """Tell whether it is a name, an attribute, a call, an index or a type."""
    if not (code := _CODE.fullmatch(value)):
        return False
    names, rest = re.sub(r"\W+", ".", code["names"]), code["rest"]
    # Names have numbers in them too, but only code goes on to an attribute or a call.
    if "." in names and (code["opens"] or names[0].islower()) and not is_random(names, 6):
        names = re.sub(r"(?<=[A-Za-z_])\d+", "", names)
    if not is_words(names):
        return False
    return not rest or rest[0] in "\"'`)]}" or "." in names or (len(names) > 2 and not is_random(rest, 5))


def is_location(value: str) -> bool:
    """Tell whether it is a path or an address. Base64 may begin with a slash too."""
    return bool(_LOCATION.fullmatch(value)) and ("://" in value or value[0] in "~." or not is_random(value, 8))


def is_random(value: str, shortest: int = 16) -> bool:
    """Tell whether letters, capitals and digits take turns in it more often than they do in names."""
    if len(value) < shortest or " " in value:
        return False
    pieces = _PIECE.findall(value)
    in_words = sum(len(piece) for piece in pieces if len(piece) > 3 and _is_word(piece))
    return len(pieces) > 1 and 3 * in_words < 2 * sum(map(len, pieces)) and not is_words(value)


def _is_word(piece: str) -> bool:
    return piece.isalpha() and not _UNSPEAKABLE.search(piece) and not set(piece.lower()).isdisjoint("aeiouy")


def is_id(value: str) -> bool:
    """Tell whether it could be a UUID or a hash."""
    return bool(_UUID_OR_HASH.fullmatch(value))
