"""Getting past npm's batch files. The folders are made up: none of this has run on Windows."""

import pytest

from claude_agent import CLINotFoundError
from claude_agent._process.shims import without_shim

ARGUMENTS = ["--model=a&calc", '%PATH%"']


def file(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, newline="\r\n")
    return str(path)


def starts_exe(target):
    return f'@ECHO off\nCALL :find_dp0\n"%dp0%\\{target}"   %*\n'


def starts_script(target, flags=""):
    last_line = f'title %COMSPEC% & "%_prog%" {flags} "%dp0%\\{target}" %*'
    return f'IF EXIST "%dp0%\\node.exe" (\n)\n{last_line}\n'


@pytest.mark.parametrize("name", ["claude.exe", "claude", "claude.cmd.exe"])
def test_other_programs_are_left_alone(name):
    assert without_shim([name, *ARGUMENTS], {}) == [name, *ARGUMENTS]


@pytest.mark.parametrize("name", ["claude.cmd", "CLAUDE.CMD", "claude.bat"])
def test_executable_behind_a_shim(tmp_path, name):
    real = file(tmp_path / "node_modules/@a/my cli/bin/claude.exe")
    shim = file(tmp_path / "node_modules/.bin" / name, starts_exe(r"..\@a\my cli\bin\claude.exe"))
    assert without_shim([shim, *ARGUMENTS], {}) == [real, *ARGUMENTS]
    assert without_shim([f"{shim}. "], {}) == [real]


def test_script_behind_a_shim_and_the_node_for_it(tmp_path, monkeypatch):
    script = file(tmp_path / "npm/node_modules/cli/cli.js")
    shim = file(tmp_path / "npm/pi.cmd", starts_script(r"node_modules\cli\cli.js", "--no-warnings"))
    env = {"PATH": f".:{tmp_path}/nodejs"}
    monkeypatch.chdir(tmp_path)
    file(tmp_path / "node.exe")
    with pytest.raises(CLINotFoundError, match=r"needs node\.exe"):
        without_shim([shim], env)
    for folder in ("nodejs", "npm"):
        node = file(tmp_path / folder / "node.exe")
        assert without_shim([shim, *ARGUMENTS], env) == [node, "--no-warnings", script, *ARGUMENTS]


def test_npm_itself(tmp_path):
    node, script = (file(tmp_path / n) for n in ("node.exe", "node_modules/npm/bin/npm-cli.js"))
    assert without_shim([file(tmp_path / "npm.cmd")], {}) == [node, script]


@pytest.mark.parametrize(
    "text",
    [None, "", "claude.exe %*", starts_exe("absent.exe"), starts_exe("other.cmd")],
)
def test_any_other_batch_file_is_refused(tmp_path, text):
    file(tmp_path / "other.cmd")
    if text is not None:
        file(tmp_path / "claude.cmd", text)
    with pytest.raises(CLINotFoundError, match=r"batch file.*cli_path"):
        without_shim([str(tmp_path / "claude.cmd")], {})
