"""The tables and JSON that `claude-agent batch` reads and writes. No CLI is started."""

import csv
import io
import json
import os
import random
import shutil
from pathlib import Path

import pytest

from claude_agent._cli import main
from claude_agent._cli.batch_input import read_input

SAMPLE = Path(__file__).parents[1] / "samples" / "batch-progress-v1.jsonl"
ROWS = [["id", "prompt", "lang"], ["007", 'Say "hi",\ntwice; now', "fr"], ["8", "Café | bar", ""]]
JOBS = [(id, prompt, {"lang": lang}) for id, prompt, lang in ROWS[1:]]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAUDE_AGENT_CLI", str(tmp_path / "absent"))


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def read(text, name="in.txt", *arguments, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return read_input(Path(name), *arguments).jobs


@pytest.mark.parametrize("name", ["in.csv", "in.txt"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["Prompts, for May"], [], *ROWS],
        [["Prompt", "", ""], ["", "", ""], *ROWS, ["", "", ""]],
        [["", *row, ""] for row in ROWS],
        [[" ID", "Prompt ", "lang"], *ROWS[1:]],
        [*ROWS[:2], [], ROWS[0], ROWS[2][:2]],
    ],
    ids=["clean", "title", "padded title", "empty columns", "typed header", "joined"],
)
def test_tables_as_spreadsheets_save_them(name, delimiter, rows):
    text = table(rows, delimiter=delimiter)
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert read(text, name, encoding=encoding) == JOBS
    assert read(f"sep={delimiter}\r\n{text}", name) == JOBS


def test_any_cells_come_back_as_they_were_written():
    chance = random.Random(0)
    for _ in range(300):
        width, delimiter = chance.randint(1, 3), chance.choice(",;\t")
        texts = ["x" + "".join(chance.choices(',;\t|"\n{} é', k=6)) + "x" for _ in range(3 * width)]
        rows = [texts[start : start + width] for start in range(0, len(texts), width)]
        jobs = read(table([["prompt", "a", "b"][:width], *rows], delimiter=delimiter), "in.csv")
        assert [[job.prompt, *job.columns.values()] for job in jobs] == rows


def test_a_long_cell_is_read():
    assert len(read(f"id,prompt\n1,{'a' * 200_000}\n")[0].prompt) == 200_000


@pytest.mark.parametrize("name", ["in.json", "in.txt"])
def test_json_arrays_and_lines_with_other_fields(name):
    values = [{"lang": lang, "prompt": prompt, "id": id} for id, prompt, lang in ROWS[1:]]
    assert read(json.dumps(values), name) == JOBS
    assert read(json.dumps(values, indent=2), name) == JOBS
    assert read("\n".join(map(json.dumps, values)), name) == JOBS
    assert read('["a", "b"]', name) == [(1, "a", {}), (2, "b", {})]


@pytest.mark.parametrize(
    "lines",
    [
        ["Hello, world", "Goodbye, world"],
        ["[urgent] Fix it", "[1, 2]"],
        ["[1, 2, 3]"],
        ['"To be," he said', 'An open " quote'],
        ['{"review": "Good"}', '{"review": "Bad"}'],
        ["Write a poem", "Be polite, prompt, and brief", "Thanks"],
        ["Define these", "prompt", "tardy"],
        ["1,2", "3,4"],
        ["Translate to French\tGood morning", "Translate to German\tGood night"],
        ["Paris,France", "Lima,Peru"],
        ["Explain ls|wc", "Explain cat|sort"],
        ["Define these: token,prompt,model", "Compare a,b,c"],
        ["Be polite, prompt, and brief", "Compare a, b, c"],
        ["Define ego, id, superego", "Compare a, b, c"],
        ["big,large", "fast,prompt", "slow,tardy"],
        ['"Late" or not, prompt', "Thanks"],
        ['[{"a": 1}] Explain this.', "Thanks"],
        ['[{"a": 1}]', '[{"a": 2}]'],
    ],
)
def test_plain_lines_stay_plain(lines):
    assert [job.prompt for job in read("\n".join(lines))] == lines


def test_format_overrides_the_name_and_the_looks():
    assert len(read("id,prompt\n1,a\n", "in.csv", None, "lines")) == 2
    assert read('"a"\n', "in.txt", None, "json") == [(1, "a", {})]


def test_a_template_takes_each_value_as_text():
    row = {"First Name": "{a.b}", "a.b": [1, "é"], "0": None, "id": 3}
    (job,) = read(json.dumps(row), "in.txt", "{{{first name}}} {a.b}{0} \\1 {id}")
    assert job.prompt == '{{a.b}} [1, "é"] \\1 3'
    assert (job.id, list(job.columns)) == (3, ["First Name", "a.b", "0"])
    assert read("one\n", "in.txt", "Say {prompt}") == [(1, "Say one", {"prompt": "one"})]


@pytest.mark.parametrize(
    ("name", "text", "flags", "said"),
    [
        ("in.csv", "id,review\n1,a\n", [], "line 1: the header has no 'prompt', only 'id', 'rev"),
        ("in.csv", "id,product\n1,a\n", [], "its columns with --template 'Rate: {name}'\n"),
        ("in.txt", "id,review\n1,a\n", [], "add --format lines"),
        ("in.csv", "id,review\n1,a\n", ["--template", "{reveiw}"], "did you mean 'review'?"),
        ("in.csv", "a\n1\n", ["--template", '{a} as {"n": 1}'], "write {{ and }} for braces"),
        ("in.csv", "a\n1\n", ["--template", "{a"], "--template: has a brace with no partner"),
        ("in.csv", "a\n1\n", ["--template", "Hello"], "--template: names no column"),
        ("in.csv", "Hello\nBye\n", [], "has no header 'prompt'; add one"),
        ("in.txt", "id,prompt\n", [], "holds no prompts"),
        ("in.csv", "id,prompt\n", [], "holds no prompts"),
        ("in.csv", ",,\n", [], "holds no prompts"),
        ("in.csv", 'id,prompt\n1,"a\nb"\nTotal,\n', [], "line 4: has nothing in 'prompt'"),
        ("in.csv", "id,prompt\n1,a\n1,b\n", [], "line 3: line 2 has the id '1' too"),
        ("in.txt", "id,prompt\n1,Hello, world\n", [], "line 2: has 3 cells, but the header has 2"),
        ("in.csv", 'id,prompt\n1,"open\n2,b\n', [], "line 2: a cell that opens with a quote"),
        ("in.tsv", 'id\tprompt\n1\t"Hi" he said\n', [], "line 2: a cell that opens with a quote"),
        ("in.csv", "prompt,Prompt\na,b\n", [], "two columns are named 'prompt'"),
        ("in.xlsx", "PK", [], "save the sheet as CSV"),
        ("in.json", '["a", 5]', [], "item 2: expected an object"),
        ("in.json", "[]", [], "holds no prompts"),
        ("in.txt", '[{"prompt": "a"}, {"prompt', [], "line 1: not a JSON array"),
        ("in.jsonl", '{"prompt": "a", "n": NaN}', [], "line 1: holds NaN"),
        ("in.csv", "prompt\na\n", ["-o", "./in.csv"], "--output: would overwrite in.csv"),
        ("in.txt", "a", ["-o", "p.json", "--progress", "p.json"], "would overwrite p.json"),
        ("in.txt", "a", ["-o", "out.xlsx"], "must end in one of .csv"),
        ("in.txt", "a", ["-o", "absent/out.csv"], "there is no directory absent"),
    ],
)
def test_what_cannot_be_used_is_refused_before_anything_is_written(capsys, name, text, flags, said):
    Path(name).write_text(text)
    assert main(["batch", name, *flags]) == 2
    assert said in capsys.readouterr().err
    assert (os.listdir(), Path(name).read_text()) == ([name], text)


def answered(text, name="in.jsonl"):
    """An input whose prompt, "one", the sample's progress has answered."""
    Path(name).write_text(text)
    shutil.copy(SAMPLE, f"{name}.progress")
    return name


def test_a_dry_run_lists_what_is_left_and_writes_nothing(capsys):
    name = answered("prompt,lang\none,en\ntwo,fr\n", "in.csv")
    assert main(["batch", name, "--dry-run", "-o", "out.csv"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out) == {"id": 2, "prompt": "two", "lang": "fr"}
    assert "1 prompt would be sent · 1 from before" in err

    assert main(["batch", name, "--dry-run", "--restart"]) == 0
    assert "2 prompts would be sent" in capsys.readouterr().err
    assert sorted(os.listdir()) == ["in.csv", "in.csv.progress"]
    assert Path("in.csv.progress").read_bytes() == SAMPLE.read_bytes()


@pytest.mark.parametrize(("output", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_no_cell_is_a_formula(output, delimiter):
    formulas = ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1", "\t1", "\n=1", "\uff1d1"]
    row = {f"={number}": text for number, text in enumerate(formulas)}
    row |= {"id": "=id", "prompt": "one", "a": -1.5, "b": "-2", "c": "\r=1\0\ud800", "d": "x\t=1"}
    assert main(["batch", answered(json.dumps(row)), "-o", output]) == 0

    with open(output, encoding="utf-8-sig", newline="") as file:
        (written,) = csv.DictReader(file, delimiter=delimiter)
    assert [written[f"'={n}"] for n in range(len(formulas))] == [f"'{it}" for it in formulas]
    assert [written[name] for name in "abcd"] == ["-1.5", "-2", "\\r=1\\x00\ufffd", "x\t=1"]
    assert (written["id"], written["denied"], written["error"]) == ("'=id", "Write", "")


@pytest.mark.parametrize("output", ["out.json", "out.jsonl"])
def test_json_output_replaces_the_file_and_keeps_columns_whose_names_are_taken(output):
    Path(output).write_text("old")
    name = answered('{"prompt": "one", "status": "=new", "input_status": [1]}')
    assert main(["batch", name, "-o", output, "--model", "haiku"]) == 2
    assert Path(output).read_text() == "old"

    assert main(["batch", name, "-o", output]) == 0
    written = json.loads(Path(output).read_text())
    (row,) = written if output == "out.json" else [written]
    names = ("status", "input_input_status", "input_status")
    assert [row[name] for name in names] == ["completed", "=new", [1]]
