"""What the command reads: prompts, progress and flags. No CLI is started."""

import json
import shutil
from pathlib import Path

import pytest

from claude_agent import OptionsValidationError
from claude_agent._cli import main
from claude_agent._cli.batch_input import read_input

SAMPLE = Path(__file__).parents[1] / "samples" / "batch-progress-v1.jsonl"
PROMPTS = ["Café?", 'Say "hi"\u2028twice', "{not json}"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAUDE_AGENT_CLI", str(tmp_path / "absent"))


@pytest.mark.parametrize("name", ["plain.txt", "json.jsonl", "json.txt"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \r\n\t\r\n\n"])
def test_files_as_people_save_them(name, encoding, end):
    lines = [json.dumps({"prompt": text}, ensure_ascii=False) for text in PROMPTS]
    Path(name).write_bytes((end + end.join(lines if "json" in name else PROMPTS)).encode(encoding))
    assert read_input(Path(name)).jobs == [(n, text, {}) for n, text in enumerate(PROMPTS, 1)]


def test_every_bad_line_is_named():
    lines = ['{"prompt": "a", "id": 7}', "", "{", '{"promt": "b"}', "[]", '{"prompt": " "}']
    lines += ['{"prompt": "c", "id": 7}', '{"prompt": "d", "id": true}']
    Path("in.jsonl").write_text("\n".join(lines))
    with pytest.raises(OptionsValidationError) as caught:
        read_input(Path("in.jsonl"))
    assert [issue.path for issue in caught.value.issues] == [
        f"in.jsonl, line {number}" for number in range(3, 9)
    ]
    assert "rename 'promt' to 'prompt'" in str(caught.value)
    assert "line 1 has the id 7 too" in str(caught.value)


@pytest.mark.parametrize(
    ("data", "flags", "said"),
    [
        (b"fine\ncaf\xe9\n", [], "in.txt, line 2: not UTF-8"),
        (b"\n \n", [], "holds no prompts"),
        (b'[\n"a",\n]', [], "in.txt, line 2: not a JSON array"),
        (b"{}", ["--schema", "in.txt"], "--schema: in.txt is empty"),
        (b'{\n"type": }', ["--schema", "in.txt"], "--schema: in.txt, line 2"),
        (b'{"type": "text"}', ["--schema", "in.txt"], "--schema: not a JSON Schema"),
        (b"a", ["--budget", "nan"], "--budget: expected a finite number"),
        (b"a", ["--timeout", "-1"], "--timeout: "),
        (b"a", ["--cwd", "absent"], "--cwd: absent is not a directory"),
        (b"a", ["--progress", "in.txt", "--restart"], "is not the progress of a batch"),
    ],
)
def test_bad_input_is_refused_and_left_alone(capsys, data, flags, said):
    Path("in.txt").write_bytes(data)
    assert main(["batch", "in.txt", *flags]) == 2
    assert said in capsys.readouterr().err
    assert Path("in.txt").read_bytes() == data


def test_a_table_is_not_taken_for_prompts():
    Path("in.CSV").write_text('prompt\n"a, b"\n')
    assert read_input(Path("in.CSV")).jobs == [(1, "a, b", {})]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ([], "commands:"),
        (["sessions"], "actions:"),
        (["run", "Hi", "--mod=haiku"], "arguments: --mod=haiku\nSee `claude-agent run --help`"),
        (["run", "Fix", "it", "now"], "arguments: it now; put quotes around a prompt"),
        (["chat", "Fix", "it"], "arguments: it; put quotes around a prompt"),
        (["run", "Hi", "--resume", "a", "--continue"], "not allowed with argument --resume"),
        (["batch", "in.txt", "-j", "0"], "expected a whole number above 0"),
    ],
)
def test_bad_flags(capsys, args, said):
    with pytest.raises(SystemExit, match="2"):
        main(args)
    assert said in capsys.readouterr().err


def test_the_sample_progress_is_picked_up_unless_the_settings_changed(capsys):
    Path("in.txt").write_text("one\n")
    shutil.copy(SAMPLE, "in.txt.progress")
    assert main(["batch", "in.txt"]) == 0
    row = json.loads(capsys.readouterr().out)
    assert (row["result"], row["denied"]) == ("ONE", ["Write"])

    assert main(["batch", "in.txt", "--model", "haiku"]) == 2
    assert "another --model; --restart" in capsys.readouterr().err
    assert Path("in.txt.progress").read_bytes() == SAMPLE.read_bytes()


def test_the_sample_of_format_2_is_picked_up(capsys):
    Path("in.txt").write_text("one\n")
    shutil.copy(SAMPLE.with_name("batch-progress-v2.jsonl"), "in.txt.progress")
    Path("schema.json").write_text('{"type": "array"}')
    assert main(["batch", "in.txt", "--schema", "schema.json", "--tools", ""]) == 0
    assert json.loads(capsys.readouterr().out)["output"] == ["one"]


def test_each_setting_of_format_1_is_still_compared(capsys):
    schema = {"type": "object", "required": []}
    settings = {"backend": "claude", "model": "haiku", "cwd": str(Path.cwd()), "schema": schema}
    settings |= {"tools": "Read, Grep", "system-prompt": "Be brief."}
    header = json.dumps({"batch_progress": 1, "settings": settings})
    Path("in.txt.progress").write_text("\n".join([header, *SAMPLE.read_text().splitlines()[1:]]))
    Path("in.txt").write_text("one\n")
    Path("schema.json").write_text(json.dumps(schema))
    flags = {"--model": "haiku", "--cwd": ".", "--schema": "schema.json"}
    flags |= {"--tools": "Read, Grep", "--system-prompt": "Be brief."}

    assert main(["batch", "in.txt", *(f"{flag}={value}" for flag, value in flags.items())]) == 0
    for left_out in flags:
        given = (f"{flag}={value}" for flag, value in flags.items() if flag != left_out)
        assert main(["batch", "in.txt", *given]) == 2
        assert f"made with another {left_out}; --restart" in capsys.readouterr().err
