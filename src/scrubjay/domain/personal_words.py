"""Tells from English wording whether a statement is about people, private life, work, or what may be shared."""

import re
from importlib.resources import files


def _any_of(words: str) -> str:
    """Return a pattern for whole words. In `words`, spaces part the patterns and an underscore stands for a space."""
    return rf"\b(?:{'|'.join(words.split()).replace('_', ' ')})\b"


_GIVEN_NAMES = frozenset(files(__package__).joinpath("given_names.txt").read_text(encoding="utf-8").split())
_CAPITALISED = re.compile(r"(?<![\w./@-])[A-Z][a-z]+(?![\w/-]|\.\w)")
_OF_THE_USER = r"\b(?:my|user['’]s) (?:\w+ )?"
_OTHER_PEOPLE = re.compile(
    _any_of("""he she him his hers? himself herself wife husband spouse (?:girl|boy)friend fianc[eé]e? mother father mom
        mum dad sisters? brothers? daughters? sons? grand(?:ma|pa|mother|father) aunt uncle cousin niece nephew landlord
        landlady roommate flatmate colleague co-?worker teammate boss""")
    + f"|{_OF_THE_USER}"
    + _any_of("partner friends? kids? child(?:ren)? baby parents? manager neighbou?rs? ex intern mentor lead")
    + r"|(?-i:\b(?:Dr|Mrs?|Ms|Prof)\.? [A-Z])",
    re.IGNORECASE,
)
# To use one of these is to disclose something, even in a request to keep it quiet. Words that programs use too, such
# as "health", "diagnosis" or "session", are left to `_PRIVATE_MATTERS`, where they need an owner.
_DISCLOSING = re.compile(
    _any_of(r"""therap(?:y|ist) psychiatr\w+ psycholog\w+ counsell?(?:or|ing) medications? meds prescriptions? dosage
        \d+_?mg pills? antidepressants? insulin diabet\w+ cancer chemo\w* tumou?r biopsy asthma epilep\w+ migraines? hiv
        adhd autis\w+ bipolar depress(?:ed|ion) anxiety panic_attacks? insomnia allerg\w+ pregnan\w+ miscarriage ivf
        abortion diagnosed_with blood_(?:pressure|sugar|tests?) dentist rehab sober alcoholi\w+ addict\w+ disabilit\w+
        (?:sick|medical|parental|maternity|paternity)_leave burn(?:ed|t)?_?out divorc\w+ married wedding custody funeral
        dating affair gay lesbian bisexual transgender pray(?:s|er|ing)? church mosque synagogue muslim jewish catholic
        hindu atheist vegan vegetarian kosher halal mortgage bankrupt\w* in_debt lawsuit arrested asylum
        job_(?:hunt\w*|search|offer|interview) interviewing performance_(?:review|improvement_plan) laid_off
        court_(?:hearing|date|case|order) dui probation parole lawyer attorney solicitor (?:aa|na)_meetings?
        owes?_\W?\d+ overdraft credit_card_(?:debt|bill) child_support alimony inheritance_tax evict\w*_notice
        hospital clinic pharmacy surgery \w{3,}(?:ologist|iatrist)"""),
    re.IGNORECASE,
)
_PRIVATE_MATTERS = re.compile(
    _any_of(r"""salary birthday born_(?:in|on) years_old home_address passport social_security bank_account diary
        medical appointments? (?:lab|my_test|scan)_results? religio\w+ sexual\w* (?:i|user)_(?:live|lives|earns?)""")
    + r"|(?-i:^(?:Lives|Earns|Home is) )|\b\d{1,5} (?-i:[A-Z])\w+ (?:road|street|avenue|lane|drive|close|way)\b|"
    + _OF_THE_USER
    + _any_of("""address phone health doctor diagnosis condition symptoms weight age family home house flat apartment
        rent income savings debts? loans? taxes visa politics vote relationship"""),
    re.IGNORECASE,
)
_WORK = re.compile(
    _any_of(r"""cod(?:e|ing) codebase programming software tabs spaces indent\w* semicolons? (?:single|double)_quotes
        comments? docstrings? naming (?:snake|camel).?case variables? functions? type_(?:hints|annotations) lint\w*
        formatt\w+ refactor\w* debug\w* compil\w+ (?:unit|integration|write|writing|run|running)_tests? tdd commits?
        branch(?:es)? rebas\w+ squash\w* merges? prs? pull_requests? diffs? repos? repositor\w+ git\w* deploy\w*
        releases? staging production builds? ci apis? cli databases? servers? vpn librar(?:y|ies) frameworks?
        dependenc\w+ packages? scripts? editor ide terminal shell keybindings? docs documentation readme changelog
        markdown json yaml sql\w* postgres\w* mysql redis docker kubernetes terraform aws linux macos ubuntu python
        typescript javascript java kotlin rust golang ruby php react node npm pnpm yarn bun uv pip pytest ruff bash zsh
        tmux n?vim neovim emacs vs_?code answers? repl(?:y|ies) responses? explanations? summar(?:y|ies) bullet\w*
        emojis? concise terse brief verbose tone jargon spelling english metric dark_(?:mode|theme)"""),
    re.IGNORECASE,
)
_USER = r"(?:i|(?:the )?user)"
_ABOUT_THE_USER = re.compile(rf"\W*(?:{_USER}|my)\b|我|私", re.IGNORECASE)
_PREFERS = re.compile(rf"\W*(?:{_USER} )?(?:prefers?|always|never|do not|don['’]t)\b", re.IGNORECASE)
# As an order, and not as a report such as "did not mention".
_NOT = r"\b(?:never|(?:do|must|should)(?: not|n['’]t)|not to)(?: ever)? "
_BOUNDARY = re.compile(
    rf"{_NOT}(?:share|reveal|disclose|mention|discuss|bring up|talk about|tell any\w+)\b"
    rf"|{_NOT}be (?:shared|revealed|disclosed|mentioned|discussed)\b"
    rf"|{_NOT}(?:send|give out|post|publish|include|repeat) (?:my|the user['’]s|personal|private)\b"
    r"|\b(?:keep|treat) .{1,60} (?:confidential|secret|to yourself)\b|\b(?:keep|treat) my .{1,60} private\b"
    r"|\b(?:is|are|stays?) (?:strictly )?(?:confidential|off.limits)\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[.;:!(—\n]|\b(?:because|since|which|but|so)\b")


def is_given_name(word: str) -> bool:
    return word.casefold() in _GIVEN_NAMES


def speaks_of_people(text: str) -> bool:
    """Return whether it names someone other than the user, or refers to them."""
    return bool(_OTHER_PEOPLE.search(text)) or any(map(is_given_name, _CAPITALISED.findall(text)))


def speaks_of_private_life(text: str) -> bool:
    """A boundary such as "never share my address" only names a matter, and gives nothing away."""
    if _DISCLOSING.search(text):
        return True
    private = [clause for clause in _CLAUSE_END.split(text) if _PRIVATE_MATTERS.search(clause.strip())]
    return bool(private) and (any(map(str.isdigit, text)) or not all(map(sets_a_boundary, private)))


def speaks_of_the_user(text: str) -> bool:
    return bool(_ABOUT_THE_USER.match(text))


def speaks_of_work(text: str) -> bool:
    """Return whether it is about programming, or about how an agent should answer."""
    return bool(_WORK.search(text))


def states_a_preference(text: str) -> bool:
    return bool(_PREFERS.match(text))


def sets_a_boundary(text: str) -> bool:
    return bool(_BOUNDARY.search(text))
