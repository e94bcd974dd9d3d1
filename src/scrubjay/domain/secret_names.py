"""Finds values that are secret by the name they are given, in configuration, code, commands and prose.

Words such as `token` have other uses, so the less a name says, the more its value must look the part.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from scrubjay.domain.secret_values import is_code, is_id, is_location, is_placeholder, is_random, is_words


class Kind(Enum):
    # A person chose it, so it may be any word.
    PASSWORD = auto()
    # `api_key` and `client_secret` name nothing else.
    SECRET = auto()
    # `token` and `credentials` often do.
    TOKEN = auto()
    # `key` mostly does.
    KEY = auto()


_NAME_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]+")
_VARIANT = r"(?: (?:prod|production|dev|test|staging|live|local|old|new|base|b|hex|value|plain|raw|str|string|data))*$"
_KINDS = [
    (kind, re.compile(pattern))
    for kind, pattern in (
        (
            None,
            r"\b(?:pad|eos|bos|unk|sep|cls|mask|max|min|num|per|page|next|stop|start|end|cancel\w*) token$"
            r"|\b(?:design|continuation|pagination) token$"
            r"|\b(?:public|pub|publishable|primary|foreign|sort|partition|cache|idempotency|object|row|host) key$"
            r"|\b(?:existing|has|is|use|show|hide|forgot) (?:secret|password|token)$|^oldpwd$",
        ),
        (
            Kind.PASSWORD,
            r"(?:pass ?(?:word|phrase|code)|passwd|passwort|密码|パスワード|^pw$|\b(?:db|root|bind|admin|user) ?pw"
            r"|\b(?:require|store|key|ssh|db|smtp|ftp)pass|masterauth|\bpsk"
            rf"|\w(?<!first)(?<!second)(?<!all)(?<!test)(?<!tests)(?<!must)(?<!should) (?:pass|pwd|pw)){_VARIANT}",
        ),
        (
            Kind.SECRET,
            r"(?:secret|密钥|(?:api|access|auth|bearer|refresh|bot|private|oauth) ?token"
            r"|(?:api|access|account|private|secret|signing|encryption|master|licen[sc]e|auth|app|client|shared"
            rf"|subscription|admin|application) ?key){_VARIANT}",
        ),
        (
            Kind.TOKEN,
            rf"(?:token|credentials?|salt|pepper|\b(?:creds|auth|authorization|cookie|pass|pwd|pw|pat)){_VARIANT}",
        ),
        (
            None,
            r"\b(?:url|uri|file|path|dir|name|ids?|type|limit|count|length|ttl|header|env|field|ref|arn|endpoint|at"
            r"|version|prefix|regex|pattern|usage|sha|commit|fingerprint|domain|host|user|username|email)$",
        ),
        (Kind.TOKEN, r"\bpasswords?\b"),
        (Kind.KEY, r"key$|\b(?:keys?|secrets?|tokens?|sig|hmac|amz signature|dockerconfigjson)\b"),
    )
]

_QUOTE = r"""\\{0,3}["'`]"""
_SPACE = r"(?:\s|\\[nrt]|\\(?=\r?\n)){0,80}+"
# The end of a line, continued or not, in plain text or in a JSON string.
_BREAK = r"(?:\\?\r?\n|(?:\\\\)?(?:\\r)?\\n)"
_GAP = r"(?:[\ \t]|\\t){0,40}+"
_TYPE = r"(?::\ ?&?(?:'static\ )?[a-z\[\]]{3,14}|\ string|\[\d*\])"
# What may stand between a name and its value. These are matched against lower-case text.
_GIVEN = rf"""
    (?P<paired>(?:{_QUOTE})?,?{_SPACE}(?:{_QUOTE})?(?:parameter)?value(?:{_QUOTE})?\ {{0,20}}[:=]\ *+
      |\\?"\ \{{[^{{}}]{{0,200}}?\bdefault\ *+=\ *+)
    |(?P<element>(?:</(?:key|name)>{_SPACE}<(?:string|value)|"|\ [a-z]++="[^"\n]{{0,80}}")?>{_SPACE}
      (?:<!\[cdata\[|(?=[^<]{{1,2000}}+</)))
    |(?P<fallback>:-|(?:{_QUOTE}[)\]])?\ (?:\|\||\?\?|or)\ (?={_QUOTE}))
    |(?P<assigned>(?:{_QUOTE}\]?|\*\*)?(?:{_TYPE}(?=\ ?=))?{_GAP}(?:=>|[:?]?=(?!=[=\ ])|:(?!:)|：)
      (?:\*\*(?=\ ))?{_GAP}(?:!!\w++\ |&\w++\ (?=\S))?
      (?:\(?{_BREAK}[\ \t]++(?:-\ (?![\w.-]++:\s))?(?![\w.-]++:\s|-\ |\#|//|\w++\ ?=[^=\n]))?)
    |(?P<argument>{_QUOTE},\ ?(?={_QUOTE})|\((?={_QUOTE}))
    |(?P<said>(?:\ (?:for|of|on|to)(?:\ [\w.@'-]++){{1,4}}?)?(?:\ (?:is|was)(?:\ now|\ set\ to)?:?|\ to|'s|:)\ |是|为|は
      |(?:\*\*|`)?\ *+\|\ ++)
    |(?P<spaced>(?:{_QUOTE})?(?:[\ \t]|\\t)++(?:(?=\\){_BREAK}\ *+|--body\ |-b\ |--value\ |<<<\ )?)
"""
_AFTER_STEM = re.compile(rf"[a-z0-9_-]{{0,40}}+(?P<given>{_GIVEN})(?=\S)", re.VERBOSE | re.ASCII)
# Every secret's name has one of these, and the text is searched for nothing else.
_STEMS = ("pass", "pw", "secret", "token", "cred", "key", "auth", "cookie", "salt", "pepper", "psk", "_pat", "hmac")
_STEMS_OF_FEW = ("sig=", "-signature", "configjson", "密码", "密钥", "パスワード")
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789_.-"
_QUALIFIER = re.compile(r"\b(?:api|access|secret|private|licen[sc]e|auth|master|encryption|signing) $")

_SCHEME = re.compile(r"(?i:basic|bearer|token|bot|api-?key|ssws|key|negotiate|ntlm) (?=\S)")
_QUOTED = re.compile(
    r'''(?:[rbuNE@]|Some\(|SecretStr\(|\[\]byte\(|Secret\(|\[)?(?:"""\s*+(?P<long>[^"]{1,4000}?)\s*"""'''
    r"""|(?P<slashes>\\++)"(?P<escaped>[^\n]{0,4000}?)(?<!\\)(?P=slashes)"|"(?P<double>(?:[^"\\\n]|\\.){0,4000}+)\""""
    r"""|'(?P<single>(?:[^'\n]|''){0,4000}+)'|`(?P<code>[^`\n]{0,4000}+)`|[“‘](?P<curly>[^\n”’]{0,400}+)[”’])"""
    r"(?![A-Za-z0-9])"
)
# A value is judged by its start, so that a long line of names takes linear time.
_JUDGED = 200
_BARE = re.compile(r"(?:[^\s\\。，]++|\\(?![nr]|\s))++")
_IN_AN_ELEMENT = re.compile(r"(?<=CDATA\[).{1,400}?(?=\]\]>)|[^\n<]*[^\s<]")
_NEXT_FIELD = re.compile(
    r"""[;,&](?:[A-Z]?[a-z_.]{2,20}+){1,4}+=|;[A-Z_]{3,30}=|;(?:User|Initial|Data|Integrated|Persist|Connection)$|["'],["'\w]{3,30}:|</[a-z]{1,20}>|<br/?>"""
)
_NEXT_PARAMETER = re.compile(r"""&(?:amp;)?[\w.\[\]-]{1,40}+=|&$|\\*["']|</|[>)][.,]?$|\)\]""")
_BLOCK_START = re.compile(r"[|>][+-]?(?:\r?\n(?=[ \t]++(?P<first>[^\r\n]*+))|\\n ++)")
_BLOCK = re.compile(r"(?P<indent>[ \t]++).*(?:\n[\r\n]*+(?P=indent).*)*+")
_LINE = re.compile(r"\S[^\r\n]*")
_CONTINUED = re.compile(r"\\\r?\n[ \t]*+([^\s\\\"']++)")
_MORE_WORDS = re.compile(r"(?: [A-Za-z0-9]++){1,11}+(?=\r?\n|\Z)")
_ENDS_LINE = re.compile(r"[ \t]*+(?:[\r\n]|\\[nr]|\Z| #| <!--)")
_SETS = re.compile(r"(?:^\s*+(?:env|arg|setx?|setenv)|(?:config(?:ure)?|secrets?) set|-g?x|\blogin \S++) ++$")
_TYPE_NAME = re.compile(r"(?i:str|string|text|bytes|bool|boolean|int|number|any|unknown|object|secretstr|varchar)")
_OWN_NAME = re.compile(r"(?i)pass(?:word|wd|phrase)|secret|token|key|pwd|credential")
# A count, a version or a colour.
_NUMBER = re.compile(r"[\d,_]{1,11}|[~^>=v]{0,2}\d{1,4}(?:\.\d{1,4})++(?:-[a-z.\d]++)?|#[0-9a-fA-F]{6,8}")
_OPAQUE = re.compile(r"[\w+/=.:,~|-]+", re.ASCII)
# No issuer gives out `test-key`, or a prefix with nothing after it.
_STANDS_IN = re.compile(
    r"(?:[a-z]{2,4}[_-])?(?:test|dummy|fake|mock|example|sample|development)[_-](?:api[_-])?(?:key|token)|[a-z_-]+[_-]"
)
_FUNCTION_WORD = re.compile(
    r"(?i:a|an|the|to|and|or|is|are|if|in|on|for|with|as|when|was|not|that|from|instead|flag|option|argument|value)"
)
# How far back a line is read for a quote that is still open.
_BEFORE = 200


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    """Return what a name says of its value, or None if that is no secret."""
    words = " ".join(_NAME_WORDS.findall(name[-80:])).lower()
    return next((kind for kind, pattern in _KINDS if pattern.search(words)), None)


def is_secret(name: str, value: str) -> bool:
    """Judge a value whose ends are known, such as a quoted string."""
    kind = kind_of(name)
    if not kind or not value.strip() or is_placeholder(value) or is_location(value):
        return False
    if kind is Kind.KEY:
        is_qualified = name.lower() not in ("key", "keys")
        is_opaque = bool(_OPAQUE.fullmatch(value)) or (name.isupper() and "${" not in value)
        return is_opaque and is_random(value) and (is_qualified or not (is_id(value) or value.islower()))
    if _is_about_a_secret(value) or (kind is not Kind.PASSWORD and _STANDS_IN.fullmatch(value)):
        return False
    if kind is Kind.TOKEN:
        return len(value) >= 6 and " " not in value and not (_NUMBER.fullmatch(value) or is_words(value.lstrip(".")))
    return kind is Kind.PASSWORD or value.count(" ") < 2 or not value.rstrip().endswith((".", "?", ":"))


def _is_about_a_secret(value: str) -> bool:
    """Tell whether it is a label, a message, a type or a variable's name, such as "Enter your password"."""
    if _TYPE_NAME.fullmatch(value) or _OWN_NAME.fullmatch(value):
        return True
    is_name = " " in value or ("_" in value and value.isupper())
    return is_name and bool(_OWN_NAME.search(value)) and is_words(re.sub(r"[\W\d]+", " ", value).strip())


def named_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where the text has a secret that follows its name."""
    # One letter grows in lower case, which would move all that follows it.
    lower = text.lower() if text.isascii() else text.replace("İ", "I").replace("\xa0", " ").lower()
    for stem in filter(lower.__contains__, _STEMS + _STEMS_OF_FEW):
        at = lower.find(stem)
        while at >= 0:
            end = at + len(stem.removesuffix("="))
            if given := _AFTER_STEM.match(lower, end):
                before = lower[max(at - 40, 0) : at]
                start = at - len(before) + len(outside := before.rstrip(_NAME_CHARACTERS))
                if start == at and (qualifier := _QUALIFIER.search(outside)):
                    start -= len(qualifier[0])
                if kind_of(name := text[start : given.start("given")]):
                    for span in _value_spans(text, name, start, given):
                        end = span[1]
                        yield span
            at = lower.find(stem, end)


def _value_spans(text: str, name: str, name_start: int, given: re.Match[str]) -> Iterator[tuple[int, int]]:
    """Yield the value that is given to a name, line by line, if it is a secret."""
    at, kind = given.end(), kind_of(name)
    # A test runner's verdict, or the verb.
    if name.lower() == "pass" and not (given["assigned"] and (name != "PASS" or "=" in given["given"])):
        return
    before = text[max(name_start - _BEFORE, 0) : name_start].rpartition("\n")[2]
    if name == "key" and before.endswith(("?", "&")):
        name = "query_key"
    if (opening := _BLOCK_START.match(text, at)) and opening["first"] is None:
        yield from _bare_spans(text, name, opening.end(), given, before)
    elif opening:
        first = opening["first"].rstrip()
        is_value = kind is Kind.PASSWORD or (" " not in first and (kind is not Kind.KEY or is_random(first)))
        if is_value and not is_placeholder(first) and (block := _BLOCK.match(text, opening.end())):
            yield from (line.span() for line in _LINE.finditer(text, *block.span()))
    elif given["element"]:
        if (value := _IN_AN_ELEMENT.match(text, at)) and not _is_markup(value[0]) and is_secret(name, value[0]):
            yield value.span()
    elif quoted := _QUOTED.match(text, at):
        start, end = quoted.span(quoted.lastgroup or 0)
        if "auth" in name.lower() and (scheme := _SCHEME.match(text, start, end)):
            start = scheme.end()
        if _takes_quoted(name, text[start:end], given, before) and is_secret(name, text[start:end]):
            yield from (line.span() for line in _LINE.finditer(text, start, end))
    else:
        if "auth" in name.lower() and (scheme := _SCHEME.match(text, at)):
            at = scheme.end()
        yield from _bare_spans(text, name, at, given, before)


def _is_markup(content: str) -> bool:
    return content.startswith(("<", "{")) and content.endswith((">", "}"))


def _takes_quoted(name: str, value: str, given: re.Match[str], before: str) -> bool:
    """Tell whether a string is given to the name before it, and does not only happen to follow it."""
    is_chosen = kind_of(name) is Kind.PASSWORD
    if given.string[given.end()] == "`" and ((" " in value and not is_chosen) or (is_code(value) and "(" in value)):
        return False
    if given["assigned"] or given["paired"] or given["fallback"] or name.startswith("-"):
        # In `"password: " + x + "!"` the quote closes a string.
        return not (value.startswith((" ", ",", ")")) and " " in value)
    if given["argument"] and (
        before.endswith(("('", '("', '(\\"')) or name.rpartition(".")[2].startswith(("set", "with"))
    ):
        return name.isupper() or not is_words(value) or given["argument"].startswith("(")
    if _is_set(name, given, before):
        return True
    if is_chosen and not given["argument"]:
        return not value.startswith(" ") and not (given.string[given.end()] == "`" and is_code(value))
    return is_random(value) and not is_code(value)


def _is_set(name: str, given: re.Match[str], before: str) -> bool:
    """Tell whether a command or a directive sets the name, with only a space before the value."""
    return bool(given["spaced"]) and (
        name.startswith("-")
        or bool(_SETS.search(before.lower()))
        or (not before.strip() and name.lower() in ("requirepass", "masterauth", "rootpw", "bindpw"))
    )


def _bare_spans(text: str, name: str, at: int, given: re.Match[str], before: str) -> Iterator[tuple[int, int]]:
    if not (bare := _BARE.match(text, at, at + _JUDGED)):
        return
    # `NAME=value` is how a shell or an env file says it, and there punctuation is part of the value.
    is_stated = given["given"] == "=" and name.upper() == name
    value = _without_surroundings(bare[0], before, given, is_stated)
    end = at + len(value)
    if "phrase" in name.lower() and given["assigned"] and not before.strip() and (more := _MORE_WORDS.match(text, end)):
        end = more.end()
    if not is_secret(name, text[at:end]):
        return
    if not _is_literal(name, value, given, before, is_stated, ends_line=bool(_ENDS_LINE.match(text, end))):
        return
    if end == at + _JUDGED and (whole := _BARE.match(text, at)):
        end = at + len(_without_surroundings(whole[0], before, given, is_stated))
    yield at, end
    while continued := _CONTINUED.match(text, end):
        end = continued.end()
        yield continued.span(1)


def _without_surroundings(value: str, before: str, given: re.Match[str], is_stated: bool) -> str:
    """Cut an unquoted value off from the string, the address, the list or the sentence that it stands in."""
    in_address = before.endswith(("?", "&", "&amp;"))
    if is_stated and before.strip() in ("", "-", "export") and ";" not in value:
        return value
    if following := (_NEXT_PARAMETER if in_address else _NEXT_FIELD).search(value, 1):
        return value[: following.start()]
    if given["fallback"]:
        return value.rpartition("}")[0] or value
    for quote in "\"'`":
        is_open = (before + given["given"]).count(quote) % 2
        if is_open and (closing := re.search(rf"\\*{quote}(?![A-Za-z0-9])", value)):
            return value[: closing.start()].removesuffix(";")
    if not before.strip(" \t-") and not value.endswith((",", ";")):
        return value
    closers = "".join(closer for opener, closer in ("()", "[]", "{}") if before.count(opener) > before.count(closer))
    return value.rstrip(f".,;{closers}")


def _is_literal(name: str, value: str, given: re.Match[str], before: str, is_stated: bool, ends_line: bool) -> bool:
    """Tell whether an unquoted value is the secret itself, and neither code nor the next word of a sentence."""
    kind, is_set = kind_of(name), _is_set(name, given, before)
    if len(value) < 3 or not value[0].isascii() or _FUNCTION_WORD.fullmatch(value):
        return False
    if is_words(value) and not re.search(r"[./:]", value):
        is_variable = bool(_OWN_NAME.search(value)) and not re.fullmatch(r"[a-z-]+", value)
        if is_stated or is_variable:
            return is_stated and not ("_" in value and value.isupper())
        is_setting = bool(given["assigned"] or given["paired"]) and ends_line and "\n" not in given["given"]
        # `user, password = pair` unpacks.
        is_setting = is_setting and not (before.endswith(", ") and "=" in given["given"])
        if kind is Kind.PASSWORD:
            is_chosen = is_setting or is_set or given["fallback"] or before.endswith((";", "?", "&", "="))
            return bool(is_chosen) or (name.startswith("-") and not value.isupper())
        return (is_setting or is_set) and (name.isupper() or value.count("-") > 1 or len(value) > 15)
    if is_code(value) and not (is_stated and re.fullmatch(r"\W?\w+\W*", value)):
        return False
    if not (is_stated or kind is Kind.PASSWORD) and is_words(re.sub(r"\W+", " ", value).strip()):
        return False
    if given["assigned"] or given["paired"] or given["fallback"] or is_set:
        return not re.fullmatch(r"[\d.,]{1,3}\W*|-+[a-z-]+", value) and not is_words(value.strip("*_\"'`()[],.:;"))
    if re.match(r"[a-z_]+=.|-+[a-z]|\(.*\)$", value):
        return False
    if kind is Kind.PASSWORD:
        is_mixed = bool(re.search(r"[A-Za-z].*\d|\d.*[A-Z]", value[:80])) and not re.fullmatch(r"[a-z]+-\d+", value)
        return (len(value) >= 6 and is_mixed) or is_random(value, 10) or (value.isdigit() and len(value) > 5)
    return kind is not Kind.KEY and is_random(value)
