import pytest

from mcpeak.masking import MASK, Masker, is_secret_name

# Put together here, so that no scanner takes this file for a leak.
GITHUB = "ghp_" + "a1B2" * 9
JWT = ".".join(["eyJ" + "hbGciOiJub25l", "eyJ" + "zdWIiOiJ4In0", "c2ln"])


@pytest.mark.parametrize(
    "name",
    [
        "github_token",
        "x-api-key",
        "Authorization",
        "clientSecret",
        "AWS_SECRET_ACCESS_KEY",
        "token2",
    ],
)
def test_secret_names(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name", ["nextPageToken", "max_tokens", "tokens", "progressToken", "key", "path", "author"]
)
def test_plain_names(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"cloning with {GITHUB} now", GITHUB),
        (f"got {JWT}", JWT),
        ("Authorization: Bearer abc.def-123", "abc.def-123"),
        ("sent Bearer s3cr3tvalue to it", "s3cr3tvalue"),
        ("GITHUB_TOKEN=hunter", "hunter"),
        ("x-api-key: k-12345", "k-12345"),
        ('{"password": "two words"}', "two words"),
        ('"{\\"github_token\\":\\"inner\\"}"', "inner"),
        ("{'secret': 'quoted'}", "quoted"),
        ("postgres://app:hunter2@db.invalid/x", "hunter2"),
        ("https://x.invalid/mcp?a=1&api_key=abc&b=2", "abc"),
        ("serve --api-key abc --port 1", "abc"),
        ("-----BEGIN PRIVATE KEY-----\nMIIB\n-----END PRIVATE KEY-----", "MIIB"),
    ],
)
def test_masks_by_shape(text, secret):
    masked = Masker().text(text)
    assert secret not in masked
    assert MASK in masked
    assert Masker().text(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Invalid token: expired",
        "Use a Bearer token in the header.",
        'Bearer resource_metadata="http://127.0.0.1/x"',
        "nextPageToken=abc123",
        "mcpeak check --env GITHUB_TOKEN --header-env Authorization=MY_KEY -- node s.js",
        "task-runner-for-everything-else",
        "Basic authentication is off",
    ],
)
def test_leaves_ordinary_text(text):
    assert Masker().text(text) == text


@pytest.mark.parametrize("text", ["--exact-tokens needs an extra", "reasoning_tokens=512"])
def test_tokens_in_the_plural_are_counted(text):
    assert Masker().text(text) == text
    assert "abc" not in Masker().text("access_tokens=abc123")


def test_masks_values_by_key_and_known_secrets_anywhere():
    masker = Masker(['pa"ss'])
    value = {"user": "ada", "rows": [{"github_token": 5}], "text": '{"x":"pa\\"ss"}'}
    assert masker.value(value) == {
        "user": "ada",
        "rows": [{"github_token": MASK}],
        "text": f'{{"x":"{MASK}"}}',
    }


def test_an_empty_secret_is_shown_since_it_may_be_the_input_that_fails():
    assert Masker().value({"token": ""}) == {"token": ""}
