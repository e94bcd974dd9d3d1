"""Finds secrets that need no name: by their issuer's prefix, or by their place in an address, a header or a command."""

import re
import string
from collections.abc import Iterator

from scrubjay.domain.secret_values import is_code, is_placeholder, is_random, is_words

Span = tuple[int, int]

_PEM = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?"
_PRIVATE_KEY = re.compile(
    rf"----[- ]BEGIN {_PEM}[- ]----(?:(?:[^-]|-(?!---))*+----[- ]END [A-Z0-9 ]{{0,45}}[- ]----"
    r"|(?:(?:\s|\\[nr])*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*+|[A-Za-z0-9+/=]{16,}))++)"
)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{16}")

_PREFIXES = (
    r"sk-|sk_|[sr]k_(?:live|test|prod)_|gsk_|xai-|pplx-|r8_|hf_|api_org_|nvapi-|tvly-|pcsk_|lsv2_|fw_|csk-"
    r"|gh[pousr]_|github_pat_|gl(?:pat|ptt|dt|rt|cbt|ft|ffct|imt|oas|soat|agent)-|GR1348941|ATATT|ATCTT|ATBB|CCIPAT_"
    r"|npm_|pypi-|rubygems_|CLOJARS_|AKCp|cmVmd|dckr_(?:pat|oat)_|pul-|bkua_|sq[apu]_|sgp_|tfp_|rdme_|PMAK-"
    r"|xox[a-z][-.]|xapp-|whsec_|shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-|EAAA|EZ[AT]K|shippo_(?:live|test)_|duffel_"
    r"|FLWSECK|xkeysib-|key-(?=[0-9a-f]{32})|re_|lin_api_|ntn_|secret_(?=[A-Za-z0-9]{40})|figd_|CFPAT-|fio-u-"
    r"|do[opr]_v1_|dapi(?=[0-9a-f]{32})|dp\.(?:pt|st|ct|sa)\.|hv[sbr]\.|pscale_(?:pw|tkn|oauth)_|sbp_|sb_secret_"
    r"|nfp_|fo1_|fm[12][ar]?_|HRKU-|tskey-|rnd_|pnu_|ops_(?=eyJ)|sha256~|glc_|glsa_|eyJrIjoi|NR(?:AK|II|JS)-|sntry[su]_"
    r"|dt0c01\.|GOCSPX-|AIza|ya29\.|1//0|LTAI|ABSK|AGE-SECRET-KEY-1|A3-(?=[A-Z0-9]{6}-)|SG\.|sj[oat]_"
)
_ISSUED = re.compile(
    rf"""(?:(?<![A-Za-z0-9])(?<![A-Za-z0-9][_-])|(?<=\\[nt])|(?<=%3D)|(?=gh[pousr]_|sj[oat]_))(?:
    (?:{_PREFIXES})(?P<body>[\w-]{{3,}}+(?:[.+/][\w+/-]{{6,}}+)*+=*+)
    |(?:A[KS]IA|ABIA|ACCA)[0-9A-Z]{{16}}\b|SK[0-9a-f]{{32}}\b|[0-9a-f]{{32}}-us\d\d?\b
    |eyJ[\w-]{{8,}}+\.(?!REDACTED)[\w-]{{8,}}+\.[\w.-]*[\w-]|LS0tLS1CRUdJTi(?:BSU0Eg|BFQyB|BPUEVOU1NI|BQUklWQVRF)[\w+/=]++
    |[MNO][\w-]{{23,27}}\.[\w-]{{6}}\.[\w-]{{27,}}+|(?:bot)?\d{{8,10}}:A[\w-]{{34}}(?![\w-])
    |[\w~.-]{{3}}\dQ~[\w~.-]{{31,34}}|\w{{14}}\.atlasv1\.[\w=-]{{40,}}+|pat\w{{14}}\.[0-9a-f]{{64}}
    |hooks\.slack\.com/(?:services|workflows|triggers)/[\w/]{{20,}}+
    |discord(?:app)?\.com/api/webhooks/\d++/[\w-]{{20,}}+|IncomingWebhook/[\w/-]{{40,}}+
    |\$(?:2[abxy]|apr1|[156y]|argon2i?d?)\$[\w./$=,+]{{28,}}+)""",
    re.ASCII | re.VERBOSE,
)
# Every issued secret has a long run of letters and digits, so only the words that have one are searched.
_RUN = b"a" * 18
_IN_A_RUN, _IN_A_WORD = f"{string.ascii_letters}{string.digits}_-+", "./:=~$,%"
_CLASSES = bytes(ord("a" if chr(code) in _IN_A_RUN else "." if chr(code) in _IN_A_WORD else " ") for code in range(256))

# The rest of one command, which may be continued on further lines.
_OPTIONS = r"(?:[^\n|;&]|\\\r?\n|&(?![& ])){0,400}?\s"
_ARGUMENT = (
    r"""(?:\\"(?P<escaped>[^\n"]{1,200})\\"|"(?P<double>[^\n"]{1,200})"|'(?P<single>[^\n']{1,200})'"""
    r"""|(?P<bare>(?!-+[a-z]|<)(?:[^\s"'`\\]|\\[^\snr"]){1,200}+))"""
)
_USER_AND_PASSWORD = (
    r"""(?:'[^\s:']{0,200}:(?P<quoted>[^\n']{1,200})'|\\?"[^\s:"]{0,200}:(?P<in_quotes>[^\n"]{1,200}?)\\?"|"""
    rf"""[^\s:"']{{0,200}}:{_ARGUMENT})"""
)
_SECOND_STRING = r"""\\?["'][^\n"']{1,99}["'], ?\\?["'](?P<bare>[^\n"']{1,200}?)\\?["']\)"""
_SECRET_NAME = r"[\w.-]{0,60}(?i:password|secret|token|api_?key)\b"
# Go's driver for MySQL has an address with no scheme.
_BEFORE_TCP = re.compile(r"(?<![\w:/.-])[\w.-]{1,64}+:(?P<bare>[^\s\"]{1,200}?)@tcp\(")


def _by_word(*places: tuple[str, str]) -> dict[str, list[re.Pattern[str]]]:
    """Compile each pattern with the word that it follows, so that it is tried only on text that has the word."""
    return {
        word: [re.compile(re.escape(word) + rest, re.ASCII) for first, rest in places if first == word]
        for word, _ in places
    }


_HAS_AN_OPTION = re.compile(r"-(?<=\s-)-?[A-Za-z]")
_IN_OPTIONS = _by_word(
    (
        "curl",
        rf"(?=\s){_OPTIONS}(?:-[a-zA-Z]{{0,4}}[uU]|--(?:proxy-)?user=?)(?:\s|\\n?){{0,40}}+{_USER_AND_PASSWORD}",
    ),
    ("curl", rf"""(?=\s){_OPTIONS}(?:-u|--user) ["']?(?P<random>[\w-]{{16,200}}):["'\s]"""),
    ("http", rf"s?(?= ){_OPTIONS}(?:-a|--auth)[ =]{_USER_AND_PASSWORD}"),
    ("mysql", rf"[a-z]*+(?=\s){_OPTIONS}-p{_ARGUMENT}"),
    ("mariadb", rf"[a-z-]*+(?=\s){_OPTIONS}-p{_ARGUMENT}"),
    ("mongo", rf"[a-z]*+(?=\s){_OPTIONS}-p (?!\d+:\d){_ARGUMENT}"),
    ("sshpass", rf" -p ?{_ARGUMENT}"),
    (" login", rf"(?=\s){_OPTIONS}-p[ =]{_ARGUMENT}"),
    ("redis-cli", rf"{_OPTIONS}-a {_ARGUMENT}"),
    ("sqlcmd", rf"{_OPTIONS}-P ?{_ARGUMENT}"),
    ("mosquitto_", rf"[ps]ub{_OPTIONS}-P {_ARGUMENT}"),
    ("ldap", rf"[a-z]++{_OPTIONS}-w {_ARGUMENT}"),
    ("zip ", rf"(?:{_OPTIONS})?-P {_ARGUMENT}"),
    ("smbclient", rf"""{_OPTIONS}-U ?["']?[^\s%]{{1,99}}%{_ARGUMENT}"""),
    ("htpasswd", rf" -[a-zA-Z]*?(?:nb|b[A-Za-z]*?n|b[A-Za-z]*+ \S++)[A-Za-z]*+ \S++ {_ARGUMENT}"),
    ("echo ", rf"(?:-n )?{_ARGUMENT} ?\|{_OPTIONS}(?:--password-stdin|--with-token|-S(?<=sudo -S))"),
    ("openssl ", rf"{_OPTIONS}(?:-k |-pass(?:in|out)? pass:){_ARGUMENT}"),
    ("7z ", rf"[a-z]{_OPTIONS}-p{_ARGUMENT}"),
    ("lftp ", rf"(?:{_OPTIONS})?-u [^\s,]{{1,99}},{_ARGUMENT}"),
)
_ELSEWHERE = _by_word(
    ("://", r"""[^\s:/@\["']{0,200}(?:@[\w.-]{1,99})?:(?!\d+[/?#])(?P<bare>[^\s"]{1,200})@(?=[\w\[${])"""),
    ("://", r"(?P<random>[\w-]{20,200})(?::x-oauth-basic|:)?@(?=\w)"),
    ("jdbc:oracle:", r"\w+:\w+/(?P<bare>\S{1,200})@"),
    ("rabbitmqctl", rf" (?:add_user|change_password) \S++ {_ARGUMENT}"),
    ("echo ", rf"{_USER_AND_PASSWORD} ?\| ?(?:sudo )?chpasswd"),
    ("ConvertTo-SecureString", rf" (?:-String )?{_ARGUMENT}"),
    ("IDENTIFIED ", rf"(?:WITH \w++ )?BY {_ARGUMENT}"),
    ("identified ", rf"""(?:with \w++ )?by (?=["']){_ARGUMENT}"""),
    ("net user ", rf"\S++ (?!/[a-zA-Z]++\b){_ARGUMENT}"),
    ("sqlplus ", r"(?:-\w )?\w++/(?P<bare>\S{1,200})@"),
    (" login", r" (?P<random>[\w+/=.-]{20,200}+)(?![:@])"),
    ("PASSWORD FOR ", rf"\S++ ?= ?(?:PASSWORD\()?{_ARGUMENT}"),
    ("- value: ", rf"{_ARGUMENT}(?:\s|\\n)++name: {_SECRET_NAME}"),
    ('{"value":', rf' ?{_ARGUMENT}, ?"(?:name|key)": ?"{_SECRET_NAME}'),
    *((call, _SECOND_STRING) for call in ("Auth(", "auth=(", "login(", "Credential(")),
    ("getConnection(", rf"[^\n,]{{1,200}}, ?{_SECOND_STRING}"),
    (":5432:", r"[\w*-]{1,63}:[\w*.-]{1,63}:(?P<bare>\S{1,200})"),
    ("earer ", r"(?P<token>[\w.~+/=|:-]{11,}[\w=])"),
    ("ookie: ", r"""(?=[\w.-]++=)(?P<bare>[^\n"'`<\\]{7,}[^\s"'`<\\])"""),
)


def key_spans(text: str) -> list[Span]:
    """Return where the text has private keys, whole or cut off."""
    keys = _PRIVATE_KEY.finditer(text) if "PRIVATE KEY" in text else ()
    return [key.span() for key in keys if _KEY_MATERIAL.search(key[0])]


def issued_spans(text: str) -> Iterator[Span]:
    """Yield the keys and tokens that have a form of their issuer's."""
    classes, end = text.encode("ascii", "replace").translate(_CLASSES) + b" ", 0
    while (run := classes.find(_RUN, end)) >= 0:
        start, end = classes.rfind(b" ", 0, run) + 1, classes.find(b" ", run)
        for found in _ISSUED.finditer(text, start, end):
            if found["body"] is None or _is_issued(found["body"]):
                yield found.span()


def _is_issued(body: str) -> bool:
    """Names begin with these prefixes too, but their parts are short, or are words."""
    parts = re.split(r"[_./-]", body)
    return len(body) >= 16 and (
        any(is_random(part, 12) for part in parts)
        or (is_random(body) and not body.islower())
        or (len(body) >= 32 and is_random(body) and "/" not in body and "_" not in body)
        or any(len(part) >= 20 and not is_placeholder(part) and not is_words(part) for part in parts)
    )


def placed_spans(text: str) -> Iterator[Span]:
    """Yield the passwords and tokens in addresses, headers and commands."""
    if "@tcp(" in text:
        yield from (found.span("bare") for found in _BEFORE_TCP.finditer(text) if _is_secret(found))
    for places in (_ELSEWHERE, _IN_OPTIONS) if _HAS_AN_OPTION.search(text) else (_ELSEWHERE,):
        for word in filter(text.__contains__, places):
            for pattern in places[word]:
                yield from (found.span(found.lastgroup or 0) for found in pattern.finditer(text) if _is_secret(found))


def _is_secret(found: re.Match[str]) -> bool:
    """The name of the group that holds the value says what it must look like."""
    value = found[found.lastgroup or 0]
    if is_placeholder(value) or value.lower() in ("password", "pass", "pwd", "token"):
        return False
    if found.lastgroup == "token":
        return not (is_words(value) or is_code(value))
    return found.lastgroup != "random" or is_random(value)
