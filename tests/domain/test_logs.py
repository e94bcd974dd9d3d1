import json

import pytest

from scrubjay.domain.logs import error_lines

ERRORS = """\
KeyError: 'port'
sqlalchemy.exc.OperationalError: no such table: users
E       assert 1 == 2
FAILED tests/test_a.py::test_b - assert 1 == 2
src/a.py:3: error: Missing return statement  [return]
src/a.py:3:1: F401 `os` imported but unused
src/a.ts(4,2): error TS2339: Property 'b' does not exist.
./a.go:5:2: undefined: walrus
--- FAIL: TestWalrus (0.08s)
a_test.go:29: Count = 3, want 2
panic: runtime error: index out of range
error[E0308]: mismatched types
thread 'main' panicked at src/main.rs:2:5:
npm ERR! code ERESOLVE
(fail) queue > drains
web:test: error: expect(received).toBe(expected)
2027-01-04T10:00:00.1234567Z ##[error]Process completed with exit code 1.
fatal: not a git repository
CONFLICT (content): Merge conflict in a.py
make: *** [all] Error 2
bash: tsc: command not found
ls: /srv/walrus: No such file or directory""".splitlines()
OTHERS = """\
raise ValueError("no port")
except KeyError as error:
if err != nil {
error: string;
error: null,
return fmt.Errorf("failed to open: %w", err)
a.go:12:\treturn errors.New("cannot open")
+    console.error("Error: no port")
// error: this is a comment
class WalrusError(Exception):
--- PASS: TestErrors (0.00s)
Found 0 errors.
[build] Warning: Could not find a cache""".splitlines()


@pytest.mark.parametrize("line", ERRORS + OTHERS)
def test_a_line_counts_if_it_states_an_error_and_not_if_it_only_has_the_word(line):
    assert error_lines(f"Starting\n  {line}\nDone") == [line] * (line in ERRORS)


def test_errors_come_in_order_once_and_without_colours_also_from_json():
    assert error_lines("\x1b[31mfatal: b\x1b[0m\nok\nerror: a\nfatal: b") == ["fatal: b", "error: a"]
    assert error_lines(json.dumps({"output": 'ok\nfatal: "b"', "exit_code": 1})) == ['fatal: "b"']
