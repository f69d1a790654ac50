"""Replaying the checked-in recording. No CLI is needed, and none could be found."""

import json
import re
from pathlib import Path

import pytest

from claude_agent import (
    CredentialPool,
    HookMatcher,
    Options,
    OptionsValidationError,
    PermissionResultDeny,
    query,
)
from claude_agent._backends.claude.recording import ClaudeFrames
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import Replayer, ReplayError
from claude_agent.testing._record_masks import Masks
from tests.support.audit import Audit
from tests.support.clis import both_loops
from tests.support.shop import Shop

SAMPLE = Path(__file__).parents[1] / "samples" / "recording-v1.jsonl"
CLAUDE = ClaudeFrames(None, file_format=2)


@pytest.fixture
def play(tmp_path):
    async def play(shop, path=SAMPLE, **changes):
        options = Options(cli_path=tmp_path / "absent", cwd=tmp_path, **shop.fields() | changes)
        with Replayer(path) as transport:
            return await shop.run(options, transport)

    return play


@both_loops
async def test_tools_and_callbacks_run_again_in_the_new_folder(play, tmp_path):
    assert await play(shop := Shop()) == ["Paid.", "Bye."]
    assert shop.seen == ["A12", str(tmp_path / "receipt.txt")]
    assert list(tmp_path.iterdir()) == []  # Write is the CLI's tool.


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"status": "void"}, r'result of the tool lookup differs.*recorded: "paid".*now: "void"'),
        ({"decision": PermissionResultDeny()}, r'decision for Write differs at behavior.*"deny"'),
        ({"verdict": {"decision": "block", "reason": "No"}}, "output of a PreToolUse hook differs"),
        ({"prompts": ["Is B7 paid?"]}, r'prompt differs.*"Is A12 paid\?".*now: "Is B7 paid\?"'),
        ({"prompts": ["Is A12 paid?"]}, "it was to send a prompt, not to close the session"),
        ({"prompts": ["Is A12 paid?", "Thanks", "More"]}, "close the session, not to send a"),
    ],
)
async def test_a_departure_is_named_with_its_line(play, change, said):
    vars(shop := Shop()).update(change)
    with pytest.raises(ReplayError, match=re.compile(said, re.S)) as caught:
        await play(shop)
    assert f"line {caught.value.line}:" in str(caught.value)
    assert "host" in json.loads(SAMPLE.read_text().splitlines()[caught.value.line - 1])


@pytest.mark.parametrize("name", ["recording-v1-features.jsonl", "recording-v2.jsonl"])
async def test_several_hooks_a_budget_and_typed_output_in_each_format(name, tmp_path):
    async def play(audit):
        options = Options(cli_path=tmp_path / "absent", cwd=tmp_path, **audit.fields())
        with Replayer(SAMPLE.with_name(name)) as transport:
            return await audit.run(options, transport)

    audit = Audit()
    assert (await play(audit), audit.seen) == (12, ["a1"])
    assert audit.budget.spent_usd > 0
    audit.forbidden = "a1"
    with pytest.raises(ReplayError, match="output of a PreToolUse hook differs"):
        await play(audit)


async def test_a_change_of_key_a_denial_and_a_held_call_in_format_1(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("HOME", str(tmp_path))
    options = Options(
        cli_path=tmp_path / "absent",
        cwd=tmp_path,
        tools=["Bash", "Write"],
        system_prompt="Be brief.",
        credentials=CredentialPool(["placeholder-a", "placeholder-b"]),
        hooks={"PermissionRequest": [HookMatcher(hooks=[lambda input, context: None])]},
        session_store=InMemorySessionStore(),
        require_approval=["Write"],
    )
    with Replayer(SAMPLE.with_name("recording-v1-guards.jsonl")) as transport:
        result = await query("Go", options, transport=transport).result()
    assert (result.pending.tool_name, result.pending.tool_input["content"]) == ("Write", "heron")
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
    assert list(tmp_path.rglob("held-calls")) == []


@pytest.mark.parametrize("backend", ["pi", "codex"])
async def test_the_samples_of_other_backends(play, backend):
    sample = SAMPLE.with_name(f"recording-v2-{backend}.jsonl")
    assert await play(shop := Shop(), sample, backend=backend) == ["Paid.", "Bye."]
    assert shop.seen[0] == "A12"


async def test_other_options_are_refused(play):
    with pytest.raises(ReplayError, match=r'(?s)options differ at Options.model.*now: "haiku"'):
        await play(Shop(), model="haiku")


async def test_other_backends_are_refused():
    with pytest.raises(OptionsValidationError, match="puku cannot be recorded or replayed"):
        await query("Hi", Options(backend="puku"), transport=Replayer(SAMPLE)).result()
    with pytest.raises(ReplayError, match="it was to run claude, not pi"):
        await query("Hi", Options(backend="pi"), transport=Replayer(SAMPLE)).result()


async def test_a_session_too_few_or_too_many(tmp_path):
    with pytest.raises(ReplayError, match="did not start this session"), Replayer(SAMPLE):
        pass
    shop, transport = Shop(), Replayer(SAMPLE)
    await shop.run(Options(**shop.fields()), transport)
    with pytest.raises(ReplayError, match="after the last recorded one"):
        await query("Again", transport=transport).result()


async def test_a_file_as_windows_saves_it(play, tmp_path):
    saved = tmp_path / "saved.jsonl"
    saved.write_bytes(b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert await play(Shop(), saved) == ["Paid.", "Bye."]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "cannot read"),
        ("", "is not a recording"),
        ('{"recording": 3}', "format 3; upgrade"),
        ('{"recording": 1}\n{"launch": {}}\n{"cli": ', "line 3: not an entry"),
        ('{"recording": 1}\n{"launch": {}}\n', "cut short"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, said):
    if text is not None:
        (tmp_path / "bad").write_text(text)
    with pytest.raises(OptionsValidationError, match=said):
        Replayer(tmp_path / "bad")


def test_the_login_is_masked():
    account = {"email": "someone@example.com", "organization": "Example Org", "plan": "pro"}
    frames = [{"response": {"response": {"account": account}}}, {"text": "Hi someone@example.com"}]
    assert Masks(CLAUDE.login_in(frames[0]), {}).frames(frames, CLAUDE.pieces_in) == [
        {
            "response": {
                "response": {"account": {"email": "***", "organization": "***", "plan": "pro"}}
            }
        },
        {"text": "Hi ***"},
    ]


def test_masks_spare_the_protocol_and_longer_paths():
    masks = Masks(["result", 'a"b-secret', "abcdef", "defghi"], {"${recording:cwd}": "/app"})
    frame = {"type": "result", "result": r'/app/x /apple /srv/app {"k": "a\"b-secret"} abcdefghi'}
    assert masks.frames([frame], CLAUDE.pieces_in) == [
        {"type": "result", "result": '${recording:cwd}/x /apple /srv/app {"k": "***"} ******'}
    ]


def test_a_password_in_a_url_is_masked():
    text = "postgres://app:hunter2@db:5432/shop redis://:pw@cache http://host:80/a@b"
    assert Masks([], {}).text(text) == (
        "postgres://***@db:5432/shop redis://***@cache http://host:80/a@b"
    )


async def test_format_1_query_that_left_a_command_running_does_not_wait_for_it():
    with Replayer(SAMPLE.with_name("recording-v1-background.jsonl")) as replayer:
        turn = query("Go", Options(allowed_tools=["Bash"]), transport=replayer)
        assert (await turn.result()).result == "ok"
