"""Removes secrets and <private> text. The number of lines never changes, so line numbers stay true."""

import re
from functools import lru_cache
from typing import Any

import xxhash

REDACTED = "[REDACTED]"
_SHORT = 40

# A block that is never closed runs to the end: the text may have been cut off.
_PRIVATE_TAG = re.compile(r"<(?<!`<)(/?)private\s*>", re.IGNORECASE)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[^-]|-(?!----))*+-----END [A-Z ]{0,45}-----"
    r"|-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,})++"
)

_PASSWORD = r"pass(?:word|wd|phrase)|[_-]pass|[_-]pwd"
_SECRET_NAME = (
    rf"{_PASSWORD}|secret|token|credentials?|(?:api|access|private|secret|signing|encryption|master)[_ -]?key"
)
_IS_SECRET_NAME = re.compile(rf"(?i)(?:{_SECRET_NAME}|authorization|cookie)$")
_QUOTED = r"""(?:\\?"(?P<double>(?:[^"\\\n]|\\[^"\n]){1,4000})\\?"|'(?P<single>[^'\n]{1,4000})')"""
_BARE = r"""(?P<bare>[^\s"'`,;&]{1,4000})"""
_HARMLESS = re.compile(r"(?i)\$\{?\w+\}?|\$\(.*|<.*|\{\{.*|\[REDACTED.*|\*+|\.{3}|true|false|null|none")
# As a bare value, these read as code or as prose.
_CODE_OR_WORD = re.compile(r".*[(\[{].*|[A-Za-z_][A-Za-z_.|-]{0,23}[.:!?)]*|[\d.]{1,5}[)\]}]*|[^\x00-\x7f].*|.{0,3}")

# Each rule runs only on text that has one of its words, which spares most text any pattern.
_RULES = [
    (words, re.compile(pattern, re.MULTILINE | re.ASCII), strict)
    for words, pattern, strict in (
        (
            (
                "sk-",
                "k_live_",
                "k_test_",
                "gsk_",
                "xai-",
                "pplx-",
                "whsec_",
                "hf_",
                "npm_",
                "pypi-",
                "shpat_",
                "dop_v1_",
            ),
            r"(?<![A-Za-z0-9])(?P<bare>(?:sk-|[sr]k_(?:live|test)_|gsk_|xai-|pplx-|whsec_|hf_|npm_|pypi-|shpat_|dop_v1_)"
            r"(?=[\w-]{0,60}?[A-Za-z0-9]{16})[\w-]{16,})",
            True,
        ),
        (
            ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "xapp-", "sjo_", "sja_", "sjt_"),
            r"(?P<bare>(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|sj[oat]_)[\w-]{16,})",
            True,
        ),
        (
            ("akia", "asia", "aiza", "ya29.", "sg.", "eyj", "hooks.slack"),
            r"(?<![A-Za-z0-9_-])(?P<bare>A[KS]IA[0-9A-Z]{16}\b|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,}"
            r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*|hooks\.slack\.com/services/[\w/]{20,})",
            True,
        ),
        (("://",), r"://[^\s:/@]{0,200}:(?P<bare>[^\s/]{1,200})@", True),
        (("bearer ",), r"(?i:bearer) (?P<bare>(?=[A-Za-z._~+/-]{0,99}\d|[A-Za-z]{24})[\w.~+/=-]{12,})", True),
        (
            ("authorization", "cookie"),
            r"""(?i:authorization["']?: *["']?(?:basic|token) |cookie: (?=[\w-]+=))(?P<bare>[^\n"']{8,})""",
            True,
        ),
        (
            ("pass", "pwd", "secret", "token", "credential", "key"),
            rf"(?:PASS(?:WORD|WD|PHRASE)|_PASS|_PWD|SECRET|TOKEN|CREDENTIALS?|[A-Z]_KEY|APIKEY)(?:_[A-Z_]{{0,20}}(?:KEY|BASE))?"
            rf"""(?:=|: | = )(?:{_QUOTED}|(?P<bare>[^\s"'`=]\S{{0,4000}}))""",
            True,
        ),
        (
            ("pass", "pwd"),
            rf"(?i:{_PASSWORD})(?:=|: (?=\S+$)|(?<=--password) )(?P<bare>[^\s\"'`,;&=()\[\]]{{4,}})(?![^\s&;])",
            True,
        ),
        (
            ("pass", "pwd", "secret", "token", "credential", "key"),
            rf"""(?i:{_SECRET_NAME})(?:\\?["']? {{0,2}}[=:] {{0,2}}| is:? |(?<=--token) )(?:{_QUOTED}|{_BARE})""",
            False,
        ),
    )
]


def _blank(text: str) -> str:
    return REDACTED + "\n" * text.count("\n")


def redact_blocks(text: str) -> str:
    """What can span lines: <private> sections, nested ones too, and private keys."""
    pieces, kept_from, opened_at, depth = [], 0, 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            opened_at, depth = opened_at if depth else tag.start(), depth + 1
        elif depth and not (depth := depth - 1):
            pieces += [text[kept_from:opened_at], _blank(text[opened_at : tag.end()])]
            kept_from = tag.end()
    pieces += [text[kept_from:opened_at], _blank(text[opened_at:])] if depth else [text[kept_from:]]
    text = "".join(pieces)
    return _PRIVATE_KEY.sub(lambda match: _blank(match[0]), text) if "PRIVATE KEY" in text else text


def redact_inline(text: str) -> str:
    lowered = text.lower()
    for words, pattern, strict in _RULES:
        if any(map(lowered.__contains__, words)):
            text = pattern.sub(_replace_secret if strict else _replace_unless_code, text)
    return text


def _replace_secret(match: re.Match[str]) -> str:
    assert match.lastgroup
    start, end = match.span(match.lastgroup)
    if _HARMLESS.fullmatch(match[match.lastgroup]):
        return match[0]
    return match.string[match.start() : start] + REDACTED + match.string[end : match.end()]


def _replace_unless_code(match: re.Match[str]) -> str:
    return match[0] if match["bare"] and _CODE_OR_WORD.fullmatch(match["bare"]) else _replace_secret(match)


def redact(text: str) -> str:
    return redact_inline(redact_blocks(text))


def redact_value(value: Any, name: object = "") -> Any:
    """Every string in a JSON-like value, its keys among them."""
    if isinstance(value, dict):
        return {redact_value(key, "id"): redact_value(item, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_value(item, name) for item in value]
    if not isinstance(value, str) or not value:
        return value
    return _redact_short(value, name) if len(value) < _SHORT else _redact_string(value, name)


def _redact_string(value: str, name: object) -> str:
    if _IS_SECRET_NAME.search(str(name)) and not _HARMLESS.fullmatch(value):
        return REDACTED
    redacted = redact(value)
    # Two names must not become one.
    if name in ("id", "episode") and redacted != value:
        return f"{redacted}{xxhash.xxh32_hexdigest(value.encode())}"
    return redacted


# Keys, roles and times recur in every step.
_redact_short = lru_cache(maxsize=1024)(_redact_string)
