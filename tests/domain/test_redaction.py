import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrubjay.domain.redaction import redact, redact_value

# Put together here, so that no scanner takes this file for a leak.
TAIL = "Zx81" * 9
KEY_BLOCK = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{TAIL}\n{TAIL}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(
            (f"use {prefix}{TAIL} here", "use [REDACTED] here")
            for prefix in ("sk-", "sk-ant-api03-", "ghp_", "xoxb-", "AIza", "hf_")
        ),
        (f"密钥是sk-{TAIL}。", "密钥是[REDACTED]。"),
        ("id AKIA" + "ABCDEFGH23456789.", "id [REDACTED]."),
        (f"eyJ{TAIL}.{TAIL}.{TAIL}", "[REDACTED]"),
        (f"Authorization: Bearer {TAIL}", "Authorization: Bearer [REDACTED]"),
        ("Cookie: session=abcdefgh; a=b", "Cookie: [REDACTED]"),
        ("postgres://app:s3c@ret@db:5432/x", "postgres://app:[REDACTED]@db:5432/x"),
        ("export DB_PASSWORD=plainword\nPORT=80", "export DB_PASSWORD=[REDACTED]\nPORT=80"),
        ('AWS_SECRET_ACCESS_KEY="a b/c"', 'AWS_SECRET_ACCESS_KEY="[REDACTED]"'),
        ("password: swordfish\nuser: me", "password: [REDACTED]\nuser: me"),
        (
            "a:\r\n  token: |\r\n    a1\r\n\r\n    b2\r\n  b: c",
            "a:\r\n  token: |\r\n    [REDACTED]\r\n\r\n    [REDACTED]\r\n  b: c",
        ),
        ("token: >\n  A unit of text, as read.", "token: >\n  A unit of text, as read."),
        ("passphrase: >\n  a unit of text as read", "passphrase: >\n  [REDACTED]"),
        ("API_KEY: |\n    abc123\nuser: me", "API_KEY: |\n    [REDACTED]\nuser: me"),
        ("mysql --password swordfish db", "mysql --password [REDACTED] db"),
        ('{"apiKey": "abc", "n": 1}', '{"apiKey": "[REDACTED]", "n": 1}'),
        (r"{\"client_secret\":\"abcdef\"}", r"{\"client_secret\":\"[REDACTED]\"}"),
        ("https://x.test/?token=a1b2c3d4&page=2", "https://x.test/?token=[REDACTED]&page=2"),
        ("my password is hunter2 ok", "my password is [REDACTED] ok"),
        (f"{KEY_BLOCK}\n-----END RSA PRIVATE KEY-----\nafter", "[REDACTED]\n\n\n\nafter"),
        (f"{KEY_BLOCK}\n... cut off", "[REDACTED]\n\n\n... cut off"),
        ("a <private>b <private>c</private>\nd</PRIVATE> e", "a [REDACTED]\n e"),
        *(
            (text.format("S3cretPw99"), text.format("[REDACTED]"))
            for text in (
                "DB_PASSWORD_PROD={}",
                "API_KEY_2={}",
                "postgres://u:{}@h/db",
                "**Password:** {}",
                "api_key: `{}`",
                'password    = "{}"',
                'password: str = "{}"',
                "'password' => '{}'",
                "<password>{}</password>",
                "Uid=me;Pwd={};",
                "AccountKey={}",
                "run --api-key {} now",
                "curl -s -u admin:{} x",
                '{{"name":"DB_PASSWORD","value":"{}"}}',
            )
        ),
        ('DB_PASSWORD="$up3rS3cret" password=Tr0ub4dor&3xyz', 'DB_PASSWORD="[REDACTED]" password=[REDACTED]'),
        (f"redis://u:pa/ss99@h STRIPE_KEY={TAIL}", "redis://u:[REDACTED]@h STRIPE_KEY=[REDACTED]"),
        ("a <private>never closed", "a [REDACTED]"),
        ("Note: <Private> my diagnosis", "Note: [REDACTED]"),
        ("`a`<private>`b`</private>`c`", "`a`[REDACTED]`c`"),
        ("<private>a List<Private> b</private> c", "[REDACTED] c"),
        ("Use the <private> tag. <PRIVATE\nwhy='x'>a</private > b", "Use the <private> tag. [REDACTED]\n b"),
        *(
            (text.replace("§", "k9X(2mQ!vLp7"), text.replace("§", "[REDACTED]"))
            for text in (
                "DB_PASSWORD=§",
                "İİ SECRET_KEY=§\nDEBUG=1",
                r'{"out": "A=1\nDB_PASSWORD=§\nB=2"}',
                'docker run -e "DB_PASSWORD=§" db',
                "- name: DB_PASSWORD\n  value: §",
                "aws configure set aws_secret_access_key §",
                "mysql -u root -p§ shop",
                "CREATE ROLE a WITH PASSWORD '§';",
                "machine example.com login me password §",
                "_auth=§",
                "curl example.com \\\n  -u me:§",
                "Server=db;Password=§;User Id=sa",
                '<add key="DbPassword" value="§"/>',
                'variable "db_password" {\n  default = "§"\n}',
                "TOKEN=${TOKEN:-§}",
            )
        ),
        ("TOKEN=" + TAIL * 20 + " a", "TOKEN=[REDACTED] a"),
    ],
)
def test_secrets_are_redacted(text, expected):
    assert redact(text) == redact(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 of 123e4567-e89b-12d3-a456-426614174000",
        "sha256:" + "ab12" * 16,
        "max_tokens=4096, token = next(tokens), password: str, secret = self.secret",
        "The secret is patience. Her password is strong. A bearer of news.",
        "API_KEY=$API_KEY TOKEN=<your token> key=employer",
        "https://example.com:8080/a@b git@example.com:a/b.git task-list sk-learn-experiments-2024-01-02",
        'SORT_KEY = "created_at"; MAX_TOKEN = 4096; API_KEY = os.environ["API_KEY"]; SECRET_KEY = get_secret()',
        "The token is base64-encoded. The api key is ~/.config/key.txt TOKEN_URL=https://example.com/a1",
        "http://localhost:3000?email=a@b.com List<Private> items if token == other1",
        "Wrap it in `<private>` tags.",
        "Use <private> to hide text, as in <private>...</private>.",
        "Wrap routes in <Private> and redirect. ssh -i <private key> host",
        'credentials: "include"',
        "MAX_TOKEN=100000",
        'pad_token = "[PAD]"',
        "Use --token to authenticate",
        "privateKey: Uint8Array",
        "password: z.string().min(8),",
        "password: ${{ secrets.DB }}",
        "--- PASS: TestE2E_Login (0.01s)",
        '"jsonwebtoken": "^9.0.2"',
        "key = uuid.uuid4().hex",
    ],
)
def test_other_text_stays(text):
    assert redact(text) == text


def test_every_string_of_a_value_is_covered_and_ids_stay_distinct():
    value = {"headers": {"X-Api-Key": "short"}, f"sk-{TAIL}": [f"ghp_{TAIL}", 1], "tokens": 5}
    assert TAIL not in str(redact_value(value))
    assert redact_value(value)["headers"] == {"X-Api-Key": "[REDACTED]"}
    assert redact_value({"credentials": "include"}) == {"credentials": "include"}
    assert redact_value(f"sk-{TAIL}a", "id") != redact_value(f"sk-{TAIL}b", "id")


PIECES = [
    "<private>",
    "</private>",
    "\n",
    KEY_BLOCK,
    "TOKEN=",
    "password: ",
    '"',
    "'",
    " ",
    TAIL,
    "sk-",
    "://a:",
    "@",
    "x",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_lines_are_kept(text):
    assert redact(text).count("\n") == text.count("\n")
