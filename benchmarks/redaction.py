"""Redaction both ways: how many generated secrets it removes, and what it removes from real histories."""

import base64
import json
import random
import string
import time
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

import xxhash

from benchmarks.histories import history_names, unpack
from scrubjay.domain.redaction import REDACTED, hidden_spans, redact, redact_value
from scrubjay.hosts.transcripts import of_records

SHAPES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_letters + string.digits + "_-",
    "h": "0123456789abcdef",
    "U": string.ascii_uppercase + "234567",
    "d": string.digits,
}
PUNCTUATION = "!#$%&()*+,-./:;<=>?@[]^_{|}~"
WORDS = ["maple", "otter", "winter", "copper", "falcon", "harbor", "violet", "tundra", "pickle", "meadow"]
# A secret has leaked if so many of its characters in a row are left.
PIECE = 6


def drawn(rng, alphabet, length):
    return "".join(rng.choices(alphabet, k=length))


def password(rng):
    return rng.choice(
        [
            drawn(rng, ALPHABETS["a"] + PUNCTUATION, rng.randint(10, 24)),
            drawn(rng, ALPHABETS["a"] + "!@#$%^&*()", rng.randint(10, 20)),
            drawn(rng, ALPHABETS["a"], rng.randint(10, 24)),
            f"{rng.choice(WORDS).title()}{rng.choice(WORDS)}{rng.randint(1, 2030)}{rng.choice(['', '!', '#'])}",
        ]
    )


def key(rng):
    return rng.choice(
        [
            drawn(rng, ALPHABETS["h"], rng.choice([32, 40, 64])),
            drawn(rng, ALPHABETS["u"], rng.randint(24, 48)),
            base64.b64encode(rng.randbytes(rng.choice([24, 30, 32]))).decode(),
        ]
    )


def issued(rng, form):
    """Fill a form such as `ghp_{a36}`, whose fields name an alphabet and a length."""
    fields = string.Formatter().parse(form)
    return "".join(
        text + (drawn(rng, ALPHABETS[field[0]], int(field[1:])) if field else "") for text, field, *_ in fields
    )


def generated(seed, each):
    """Yield a kind, a text and its secret: so many for each shape, and one in five as a JSON string."""
    rng = random.Random(seed)
    for _ in range(each):
        cases = [("passwords", shape, password(rng)) for shape in SHAPES["passwords"]]
        cases += [("keys", shape, key(rng)) for shape in SHAPES["keys"]]
        django = string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)"
        cases += [("django", shape, drawn(rng, django, 50)) for shape in ("SECRET_KEY=§", "SECRET_KEY = '§'")]
        cases += [("issued", rng.choice(SHAPES["around"]), issued(rng, form)) for form in SHAPES["issued"]]
        for kind, shape, secret in cases:
            text = shape.replace("§", secret)
            yield kind, json.dumps({"output": text}) if rng.random() < 0.2 else text, secret


def is_right(text, secret):
    """Tell whether no piece of the secret is left or, if there is none, whether the text is unchanged."""
    safe = redact(text)
    if secret is None:
        return safe == text
    around = text.replace(secret, REDACTED)
    pieces = {secret[at : at + PIECE] for at in range(max(len(secret) - PIECE, 0) + 1)}
    return secret not in safe and not any(piece in safe and piece not in around for piece in pieces)


def report(cases):
    results = defaultdict(list)
    for kind, text, secret in cases:
        results[kind].append(right := is_right(text, secret))
        if secret is not None:
            results["all secrets"].append(right)
    for kind, rights in sorted(results.items()):
        print(f"  {kind:12} {sum(rights) / len(rights):.3f}  {sum(rights):,} of {len(rights):,}")


def removed(value, safe):
    """Yield each text that redaction took out of a JSON value."""
    if value == safe:
        return
    if isinstance(value, dict):
        yield from removed(list(value.items()), list(safe.items()))
    elif isinstance(value, list | tuple):
        for pair in zip(value, safe, strict=True):
            yield from removed(*pair)
    else:
        yield from [str(value)[start:end] for start, end in hidden_spans(str(value))] or [str(value)]


def on_histories(options):
    folder = options.work / "redaction"
    for name in () if folder.exists() else history_names(options):
        unpack(options, name, folder)
    files = sorted(folder.glob("*/*.jsonl"))
    steps = [step for file in files for step in of_records("claude-code", file.read_bytes().splitlines())]
    started = time.process_time()
    safe = redact_value(steps)
    print(f"Real histories: {len(steps):,} steps in {time.process_time() - started:.1f} s")
    counts = Counter(removed(steps, safe))
    wrong = 0
    for value, count in counts.most_common():
        is_secret = (digest := xxhash.xxh32_hexdigest(value.encode())) in SHAPES["judged_secret"]
        wrong += count * (not is_secret)
        print(f"  {count:3} {digest} {'secret   ' if is_secret else 'no secret'} {value[:60]!r}")
    print(f"  {wrong} of {counts.total()} redactions hit something that is no secret (model-labelled)")


def run(options):
    print("Generated secrets that are removed:")
    report(generated(options.seed, 100))
    if options.questions:
        print(f"{options.questions.name}: secrets that are removed, and other texts that are kept:")
        files = sorted(options.questions.glob("*.jsonl")) if options.questions.is_dir() else [options.questions]
        given = [json.loads(line) for file in files for line in file.read_bytes().splitlines() if line.strip()]
        report(("kept" if case["secret"] is None else "removed", case["text"], case["secret"]) for case in given)
    on_histories(options)
