"""`resolve_settings`: where each value comes from, and files as people save them."""

import pytest

from claude_agent import Options, OptionsValidationError, resolve_settings
from tests.support.settings import managed, save  # noqa: F401


@pytest.fixture
def options(tmp_path):
    (tmp_path / "work").mkdir()
    home = str(tmp_path / "home")
    return Options(
        cwd=tmp_path / "work",
        env={"HOME": home, "USERPROFILE": home},
        inherit_env=False,
        setting_sources=["user", "project", "local"],
    )


def test_each_value_has_its_sources(options, tmp_path):
    user = save(
        tmp_path / "home/.claude/settings.json",
        {"model": "a", "env": {"A.B": "secret"}, "permissions": {"deny": ["Bash"]}, "x": {"y": 1}},
    )
    local = save(options.cwd / ".claude/settings.local.json", {"model": "b", "x": 2})
    resolved = resolve_settings(
        options.replace(
            settings={"env": {"C": "3"}}, managed_settings={"permissions": {"deny": ["Edit"]}}
        )
    )

    def origin(*keys):
        return [(source.tier, source.path) for source in resolved.sources_of(*keys)]

    assert origin("model") == origin("x") == [("local", local)]
    assert origin("env", "A.B") == [("user", user)]
    assert origin("env") == [("user", user), ("inline", None)]
    assert origin("permissions", "deny") == [("user", user), ("managed", None)]
    assert origin("x", "y") == origin("unset") == []
    assert "secret" not in f"{resolved} {resolved.sources}"


def test_changing_the_result_changes_nothing_else(options):
    options = options.replace(settings={"permissions": {"deny": ["Bash"]}})
    resolved = resolve_settings(options)
    resolved.effective["permissions"]["deny"].clear()
    assert resolved.sources[0].settings == options.settings
    resolved.sources[0].settings["permissions"]["deny"].clear()
    assert options.settings == {"permissions": {"deny": ["Bash"]}}


def test_a_project_is_not_read_unless_it_is_named(options):
    save(options.cwd / ".claude/settings.json", b"not JSON")
    assert resolve_settings(options.replace(setting_sources=["user"])).sources == ()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(options, encoding):
    text = '\r\n{\r\n  "language": "français"\r\n}\r\n\r\n'
    save(options.cwd / ".claude/settings.json", text.encode(encoding))
    save(options.cwd / ".claude/settings.local.json", "\r\n".encode(encoding))
    assert resolve_settings(options).effective == {"language": "français"}


@pytest.mark.parametrize(
    ("data", "line"),
    [(b'{\r\n"a": 1,\r\n"b" 2}', 3), (b"[]", 1), (b'{\n"a": "\xe9"}', 2), (b"{\n// no\n}", 2)],
)
def test_a_malformed_file_is_named_with_its_line(options, data, line):
    path = save(options.cwd / ".claude/settings.json", data)
    with pytest.raises(OptionsValidationError) as caught:
        resolve_settings(options)
    assert f"project settings: {path}, line {line}:" in str(caught.value)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("\ufeff{}".encode("utf-16-be"), "UTF-8"),
        ("{}".encode("utf-16-le"), "UTF-8"),
        (b'{"a": NaN}', "NaN"),
    ],
)
def test_a_file_that_only_python_can_read_is_refused(options, data, cause):
    save(options.cwd / ".claude/settings.json", data)
    with pytest.raises(OptionsValidationError, match=rf"settings\.json.*{cause}"):
        resolve_settings(options)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"settings": "missing.json"}, "missing.json"),
        ({"backend": "pi"}, "backend"),
        ({"managed_settings": {"model": "a"}}, "managed_settings"),
    ],
)
def test_what_a_launch_would_refuse_is_refused(options, changes, named):
    with pytest.raises(OptionsValidationError, match=named):
        resolve_settings(options.replace(**changes))
