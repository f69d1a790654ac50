"""An error in a JSON file shows the file, the line and its text, and never a secret."""

import pytest

from claude_agent import OptionsValidationError
from claude_agent._base.json import read_object
from claude_agent._cli.batch_input import read_input

SECRET = "hunter"


def refusal(folder, text, encoding="utf-8"):
    (path := folder / "a.json").write_bytes(text.encode(encoding))
    with pytest.raises(OptionsValidationError) as caught:
        read_object(path, "settings")
    return caught.value.issues[0].message.removeprefix(f"{path}, ")


@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
@pytest.mark.parametrize(
    ("text", "line", "shown"),
    [
        ('{\n  "deny": ["Bash"],\n\n}', 2, '"deny": ["Bash"],'),
        ('{\n  "allow": []\n  "deny": ["Read(./.env)"]\n}', 3, '"deny": ["Read(./.env)"]'),
        ('{\n  // Mine\n  "a": 1}', 2, "// Mine"),
        ('{\n  "a": [1\n\n', 2, '"a": [1'),
        ('{"a": "\x1b[2J"}', 1, r'{"a": "\x1b[2J"}'),
        ('{"env": {\n"DEBUG": True}}', 2, '"DEBUG": True}}'),
        ('{"env": {\n"A": "b" "C": "d"}}', 2, '"A": "***" "***": "***"}}'),
    ],
)
def test_the_line_is_shown(tmp_path, text, line, shown, end, encoding):
    first, second = refusal(tmp_path, text.replace("\n", end), encoding).split("\n")
    assert first.startswith(f"line {line}: ")
    assert second == f"    {shown}"


@pytest.mark.parametrize(
    "text",
    [
        '{"apiKey": "%s" x}',
        '{"apiKey": %s}',
        '{"apiKey": "%s',
        "{'password': '%s'}",
        '{"token":\n"%s",}',
        '{"env": {"A": "1",\n"DB": "a b:%s",}}',
        '{"headers": {\n"X-Mine": "Basic %s"\\}}',
        '{"args": [\n"-p",\n"%s",]}',
        '{"url": "https://me:%s@example.com",}',
        '{"url": "https://example.com/%s/mcp",}',
        '{"a": "sk-12345678901-%s",}',
        "API_KEY=%s",
    ],
)
def test_no_secret_is_shown(tmp_path, text):
    said = refusal(tmp_path, text % SECRET)
    assert "***" in said
    assert SECRET not in said


def test_a_long_line_is_cut_around_the_fault(tmp_path):
    said = refusal(tmp_path, '{"a": [' + "1, " * 50_000 + "oops" + ", 2" * 50_000 + "]}")
    assert "1, oops, 2" in said
    assert len(said) < 200


@pytest.mark.parametrize("text", ['[\n{"prompt": oops}]', '"a"\n{"prompt": oops}'])
def test_a_batch_shows_the_line_too(tmp_path, text):
    (path := tmp_path / "in.json").write_text(text)
    with pytest.raises(OptionsValidationError, match=r'line 2: .*\n    \{"prompt": oops\}'):
        read_input(path, None, None)
