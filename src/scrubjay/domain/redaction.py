"""Removes secrets and <private> text. The number of lines never changes, so line numbers stay true."""

import re
from functools import lru_cache
from typing import Any

import xxhash

REDACTED = "[REDACTED]"
_SHORT = 40

# A block that is never closed runs to the end: the text may have been cut off. `List<Private>` is code.
_PRIVATE_TAG = re.compile(r"<(?<!`<)(?!(?<=\w<)Private)(/?)(?i:private)\s*>")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[^-]|-(?!----))*+-----END [A-Z ]{0,45}-----"
    r"|-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,})++"
)

_PASSWORD = r"pass(?:word|wd|phrase)|[_-]pass|[_;-]pwd"
_KEY = r"(?:api|access|account|private|secret|signing|encryption|master|license|auth|app|client)[_ -]?key"
_SECRET_NAME = rf"{_PASSWORD}|secret|token|credentials?|{_KEY}"
_IS_SECRET_NAME = re.compile(rf"(?i)(?:{_SECRET_NAME}|authorization|cookie)$")
_NAME_HINTS = ("pass", "pwd", "secret", "token", "credential", "key")
# What may stand between a name and its value in env files, code, JSON, XML, Markdown and commands.
_GIVEN = r"""(?:\\?["']|\*\*)?(?:: str| {0,24})(?: ?=>| ?:=| ?=|:(?!:)|>)(?:\*\*)? {0,24}|", ?"value": ?| is:? """
_VALUE = (
    r"""(?:\\?"(?P<double>(?:[^"\\\n]|\\[^"\n]){1,4000})\\?"|'(?P<single>[^'\n]{1,4000})'|`(?P<code>[^`\n]{1,4000})`"""
    r"""|(?P<bare>(?:[^\s"'`,;&<=]|&(?!\w+=))(?:[^\s"'`,;&<]|&(?!\w+=)){0,4000}))"""
)
_NAMED = re.compile(
    rf"(?P<name>(?i:{_SECRET_NAME})|[A-Z]_KEY)(?P<suffix>(?:_[A-Z0-9]{{1,12}}){{0,3}})"
    rf"(?P<given>{_GIVEN}| (?=\S)){_VALUE}",
    re.ASCII,
)
_IN_A_YAML_BLOCK = re.compile(
    rf"(?P<name>(?i:{_SECRET_NAME})): [|>][+-]?\r?\n(?P<block>(?P<indent>[ \t]++).*(?:\n[\r\n]*+(?P=indent).*)*+)",
    re.ASCII,
)
_LINE = re.compile(r"(?P<bare>\S[^\r\n]*)")
_SENTENCE = re.compile(r"\s*(?:[A-Za-z][a-z'-]*[,.;:]? ){4}")
_OF_A_SECRET = re.compile(r"_(?:URL|URI|FILE|PATH|DIR|NAME|ID|TYPE|LIMIT|COUNT|LENGTH|TTL|HEADER|ENV|FIELD)$")
_FLAG = re.compile(r"(?<![\w-])--[a-z-]*$")
_PLACEHOLDER = re.compile(
    r"\$[A-Z_][A-Z0-9_]*|\$[({].*|<.*|\{\{.*|\[REDACTED.*|\*+|\.{3}|[|>][+-]?"
    r"|(?i:true|false|null|none|str|string)[)\]}]*"
)
# A call, an index, an attribute, a small number, a path, or text in another script.
_CODE = re.compile(
    r"[\w.:]*[(\[{].*|[A-Za-z_]+\)+|[A-Za-z_]+(?:\.[A-Za-z_]+)+\W*|[\d.]{1,5}\W*|[~.]?/[\w./-]*|[^\x00-\x7f].*"
)
_WORD = re.compile(r"[A-Za-z_][A-Za-z_|-]{0,23}\W*|.{0,3}")

# Each rule runs only on text that has one of its words, which spares most text any pattern.
_RULES = [
    (words.split(), re.compile(pattern, re.ASCII))
    for words, pattern in (
        (
            "sk- k_live_ k_test_ gsk_ xai- pplx- whsec_ hf_ npm_ pypi- shpat_ dop_v1_",
            r"(?<![A-Za-z0-9])(?P<bare>(?:sk-|[sr]k_(?:live|test)_|gsk_|xai-|pplx-|whsec_|hf_|npm_|pypi-"
            r"|shpat_|dop_v1_)"
            r"(?=[\w-]{0,60}?[A-Za-z0-9]{16})[\w-]{16,})",
        ),
        (
            "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox xapp- sjo_ sja_ sjt_",
            r"(?P<bare>(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|sj[oat]_)[\w-]{16,})",
        ),
        (
            "akia asia aiza ya29. sg. eyj hooks.slack",
            r"(?<![\w-])(?P<bare>A[KS]IA[0-9A-Z]{16}\b|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,}"
            r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*|hooks\.slack\.com/services/[\w/]{20,})",
        ),
        ("://", r"""://[^\s:/@\[]{0,200}:(?!\d+[/?#])(?P<bare>[^\s"'<>]{1,200})@(?=[\w\[])"""),
        ("curl", r"""curl [^\n]{0,300}?(?:-u|--user) ["']?[^\s:]{1,200}:(?P<bare>[^\s"']+)"""),
        ("bearer", r"(?i:bearer) (?P<bare>(?=[A-Za-z._~+/-]{0,99}\d|[A-Za-z]{24})[\w.~+/=-]{12,})"),
        (
            "authorization cookie",
            r"""(?i:authorization["']?: *["']?(?:basic|token) |cookie: (?=[\w-]+=))(?P<bare>[^\n"'<]{7,}[^\s"'<])""",
        ),
    )
]


def block_spans(text: str) -> list[tuple[int, int]]:
    """Where the text has what can span lines: <private> sections, nested ones too, and private keys."""
    spans, opened_at, depth = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            opened_at, depth = opened_at if depth else tag.start(), depth + 1
        elif depth and not (depth := depth - 1):
            spans.append((opened_at, tag.end()))
    spans += [(opened_at, len(text))] * bool(depth)
    return sorted(spans + [key.span() for key in _PRIVATE_KEY.finditer(text)]) if "PRIVATE KEY" in text else spans


def redact_blocks(text: str) -> str:
    pieces, kept_from = [], 0
    for start, end in block_spans(text):
        if end > kept_from:
            pieces += [text[kept_from:start], REDACTED, "\n" * text.count("\n", max(start, kept_from), end)]
            kept_from = end
    return "".join(pieces) + text[kept_from:]


def redact_inline(text: str) -> str:
    has = text.lower().__contains__
    for words, pattern in _RULES:
        if any(map(has, words)):
            text = pattern.sub(_without_value, text)
    if any(map(has, _NAME_HINTS)):
        if has(": |") or has(": >"):
            text = _IN_A_YAML_BLOCK.sub(_without_block, text)
        text = _NAMED.sub(lambda match: _without_value(match) if _is_secret(match) else match[0], text)
    return text


def _without_value(match: re.Match[str]) -> str:
    assert match.lastgroup
    start, end = match.span(match.lastgroup)
    if _PLACEHOLDER.fullmatch(match[match.lastgroup]):
        return match[0]
    return match.string[match.start() : start] + REDACTED + match.string[end : match.end()]


def _without_block(match: re.Match[str]) -> str:
    if _SENTENCE.match(match["block"]) and not re.fullmatch(_PASSWORD, match["name"].lower()):
        return match[0]
    return match[0].removesuffix(match["block"]) + _LINE.sub(_without_value, match["block"])


def _is_secret(match: re.Match[str]) -> bool:
    """A name such as `token` is also used in code and prose, so the value must look the part too."""
    name, given, bare, value = match["name"], match["given"], match["bare"], match[match.lastgroup or 0]
    is_password = "pass" in name.lower() or "pwd" in name.lower()
    if _OF_A_SECRET.search(match["suffix"]) or (bare and _CODE.fullmatch(bare)):
        return False
    if given.startswith(">"):
        return match.string.startswith("</", match.end())
    if given == " ":
        return bool(_FLAG.search(match.string, max(match.start() - 30, 0), match.end("name"))) and value[0] != "-"
    if not _IS_SECRET_NAME.search(name) or (given.startswith(" is") and not is_password):
        # Any other KEY, or a sentence: only what no person would have made up.
        return len(value) >= 16 and any(map(str.isdigit, value)) and " " not in value
    ends_line = match.string[match.end() : match.end() + 1] in ("", "\n", "\r", ";")
    stated = (name.isupper() and given == "=") or (is_password and ends_line and given in ("=", ": "))
    return not bare or stated or not _WORD.fullmatch(bare)


def redact(text: str) -> str:
    return redact_inline(redact_blocks(text))


def redact_value(value: Any, name: object = "") -> Any:
    """Every string in a JSON-like value, its keys among them."""
    if isinstance(value, dict):
        if isinstance(value.get("value"), str) and _IS_SECRET_NAME.search(str(value.get("name"))):
            value = value | {"value": REDACTED}
        return {redact_value(key, "id"): redact_value(item, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_value(item, name) for item in value]
    if type(value) is int and "pass" in str(name).lower() and _IS_SECRET_NAME.search(str(name)):
        return REDACTED
    if not isinstance(value, str) or not value:
        return value
    return _redact_short(value, name) if len(value) < _SHORT else _redact_string(value, name)


def _redact_string(value: str, name: object) -> str:
    if _IS_SECRET_NAME.search(str(name)) and not _PLACEHOLDER.fullmatch(value):
        return REDACTED
    redacted = redact(value)
    # Two names must not become one.
    if name in ("id", "episode") and redacted != value:
        return f"{redacted}{xxhash.xxh32_hexdigest(value.encode())}"
    return redacted


# Keys, roles and times recur in every step.
_redact_short = lru_cache(maxsize=1024)(_redact_string)
