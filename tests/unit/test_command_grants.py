"""What "always" allows."""

import pytest

from claude_agent._cli.grants import Grants


@pytest.fixture
def grants(tmp_path):
    return Grants(str(tmp_path))


@pytest.mark.parametrize(
    ("line", "rules"),
    [
        ("pytest -q tests", ["pytest:*"]),
        ("python -m pytest -x", ["python -m pytest:*"]),
        ("git commit -m 'Fix it'", ["git commit:*"]),
        ("npm run build", ["npm run build:*"]),
        ("uv run pytest -x", ["uv run pytest:*"]),
        ("mkdir a && git add a", ["mkdir:*", "git add:*"]),
        # With other arguments, these could do anything.
        ("rm -r build", ["rm -r build"]),
        ("python setup.py", ["python setup.py"]),
        ("uv run python x.py", ["uv run python x.py"]),
        ("npm exec cowsay", ["npm exec cowsay"]),
        ("git -C .. push", ["git -C .. push"]),
        ("pytest > out.txt", ["pytest > out.txt"]),
        ("rm *.pyc", []),
        ("python - <<E\nprint(1)\nE", []),
        ("rm " + "a" * 200, []),
        ("", []),
    ],
)
def test_the_rule_for_a_command(grants, line, rules):
    assert grants.narrow_rules("Bash", {"command": line}) == [f"Bash({rule})" for rule in rules]


@pytest.mark.parametrize(
    ("path", "rules"),
    [
        ("src/a/b.py", ["Edit(./src/a/**)"]),
        ("setup.py", ["Edit(./setup.py)"]),
        (".git/hooks/pre-commit", ["Edit(./.git/hooks/pre-commit)"]),
        ("/no-such-folder/a", ["Edit(//no-such-folder/a)"]),
        ("src/*/a", []),
        ("[id]/a", []),
    ],
)
def test_the_rule_for_a_file(grants, tmp_path, path, rules):
    assert grants.narrow_rules("Write", {"file_path": str(tmp_path / path)}) == rules


def test_the_rules_for_other_tools(grants):
    fetch = {"url": "https://example.com/a"}
    assert grants.narrow_rules("WebFetch", fetch) == ["WebFetch(domain:example.com)"]
    assert grants.narrow_rules("WebFetch", {"url": "nonsense"}) == []
    assert grants.narrow_rules("mcp__shop__refund", {"id": 1}) == []
    assert grants.narrow_rules("Bash", {"command": 1}) == []


def test_a_rule_covers_its_like_and_no_more(grants, tmp_path):
    grants.add_rules("Bash", ["Bash(pytest:*)"])
    grants.add_rules("Write", ["Edit(./src/**)"])
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "out").symlink_to(tmp_path)

    lines = ["pytest -x", "pytest; rm a", "pytest $(rm a)", "pytest > src/a", "pytests"]
    assert [line for line in lines if grants.cover("Bash", {"command": line})] == lines[:1]
    paths = ["src/a", "a", "src/../a", "src/out/a", "src/.git/config"]
    assert [p for p in paths if grants.cover("Edit", {"file_path": f"{tmp_path}/{p}"})] == paths[:1]

    grants.remove("Bash(pytest:*)")
    assert not grants.cover("Bash", {"command": "pytest"})
    assert list(grants) == ["Edit(./src/**)"]
