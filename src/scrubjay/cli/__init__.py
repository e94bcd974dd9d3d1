"""The `scrubjay` command. It imports only what a command needs, because start-up is most of its time."""

import io
import os
import sys

from scrubjay.domain.errors import ScrubjayError, Unavailable


def _hash_without_openssl() -> None:
    """Have `hashlib` use Python's own SHA-256. OpenSSL would be a fifth of the memory of each agent's MCP server."""
    from importlib.util import find_spec

    # The module was renamed in Python 3.12, and some distributions leave it out.
    if find_spec("_sha2") or find_spec("_sha256"):
        sys.modules.setdefault("_hashlib", None)  # type: ignore[arg-type]


def main() -> None:
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        from scrubjay.hosts.hook import run

        run(sys.argv[2:])
    if sys.argv[1:2] == ["mcp"]:
        _hash_without_openssl()
    from scrubjay.cli import commands, render
    from scrubjay.cli.arguments import parse

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # Under an ASCII locale, Python leaves the bytes of other characters undecoded.
    words = [word.encode(errors="surrogateescape").decode(errors="replace") for word in sys.argv[1:]]
    arguments = parse(words)
    try:
        try:
            code = arguments.run(arguments)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain again as it flushes on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            code = 0
        except OSError as error:
            raise Unavailable("storage_error", f"{error.filename or 'A file'}: {error.strerror or error}.") from error
    except ScrubjayError as error:
        render.error(error, arguments.json)
        code = 1
    except KeyboardInterrupt:
        code = 130
    if code != 130:
        commands.show_notices(arguments)
    sys.exit(code)
