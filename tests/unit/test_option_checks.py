"""`Options` checks what it is given, at once and by name."""

import pickle
from pathlib import Path

import pytest

from claude_agent import (
    AgentDefinition,
    Client,
    HookMatcher,
    Options,
    OptionsValidationError,
    PermissionResultAllow,
    PermissionUpdate,
    tool,
)
from tests.support.surface import on


@tool
def lookup(order_id: str) -> str:
    return order_id


def ignore(said): ...


@pytest.mark.parametrize(
    ("given", "path", "says"),
    [
        ({"output_type": int}, "output_type", "not an option; give it to query"),
        ({"api_key": "x"}, "api_key", "not an option; set ANTHROPIC_API_KEY"),
        ({"instructions": "x"}, "instructions", "not an option; use system_prompt"),
        ({"modle": "x"}, "modle", "did you mean 'model'"),
        ({"permission_mode": "acceptedits"}, "permission_mode", "did you mean 'acceptEdits'"),
        ({"permission_mode": "bypassPermissions"}, "permission_mode", "allow_dangerously"),
        ({"hooks": on("preToolUse", ignore)}, "hooks.preToolUse", "did you mean 'PreToolUse'"),
        ({"hooks": on("PreToolUse", ignore, "Edit|write")}, "hooks.PreToolUse.matcher", "'Write'"),
        ({"allowed_tools": "Read"}, "allowed_tools", "str"),
        ({"allowed_tools": ["Read,Write"]}, "allowed_tools", "not one tool name"),
        ({"disallowed_tools": ["bash(rm:*)"]}, "disallowed_tools", "did you mean 'Bash'"),
        ({"tools": [ignore]}, "tools", "@tool"),
        ({"tools": [lookup, tool("lookup")(ignore)]}, "tools", "two tools"),
        ({"tools": [lookup], "disallowed_tools": ["Lookup"]}, "disallowed_tools", "'lookup'"),
        ({"max_turns": 0}, "max_turns", "greater than 0"),
        ({"max_turns": True}, "max_turns", "integer"),
        ({"max_budget_usd": float("nan")}, "max_budget_usd", "finite"),
        ({"model": "a", "fallback_model": "a"}, "fallback_model", "differ"),
        ({"model": "a\0"}, "model", "NUL"),
        ({"env": {"A=B": "c"}}, "env", "'='"),
        ({"extra_args": {"a b": None}}, "extra_args", "long flag"),
        ({"resume": "../x"}, "resume", "session id"),
        ({"resume": "abc\n"}, "resume", "line break"),
        ({"resume": "a", "continue_conversation": True}, "resume", "choose one"),
        ({"fork_session": True}, "fork_session", "needs resume"),
        ({"session_id": "mine"}, "session_id", "UUID"),
        ({"ask_every_tool": True}, "ask_every_tool", "needs can_use_tool"),
        ({"can_use_tool": ignore}, "can_use_tool", "tool_name, tool_input, context"),
        ({"thinking": {"type": "adaptive", "budget_tokens": 9}}, "thinking", "'enabled'"),
        ({"sandbox": {"enabeld": True}}, "sandbox.enabeld", "did you mean 'enabled'"),
        ({"settings": {"a": {1}}}, "settings", "plain JSON"),
        ({"mcp_servers": {"a b": {"command": "x"}}}, "mcp_servers.a b", "name"),
        ({"mcp_servers": {"a": {"type": "htpp", "url": "x"}}}, "mcp_servers.a.type", "'http'"),
        ({"mcp_servers": {"a": {"command": "x", "arg": []}}}, "mcp_servers.a.arg", "'args'"),
        ({"mcp_servers": {"a": object()}}, "mcp_servers.a", "create_sdk_mcp_server"),
    ],
)
def test_fault_is_named(given, path, says):
    with pytest.raises(OptionsValidationError) as error:
        Options(**given)
    [issue] = error.value.issues
    assert issue.path == path
    assert says in issue.message


def test_all_faults_come_at_once():
    with pytest.raises(OptionsValidationError) as error:
        Options(max_turns=-1, effort="huge", fork_session=True)
    assert {issue.path for issue in error.value.issues} == {"max_turns", "effort", "fork_session"}


def test_options_cannot_be_changed_but_can_be_derived():
    env, rules = {"A": "1"}, ["Read"]
    base = Options(env=env, allowed_tools=rules, cwd="relative")
    env["A"] = "2"
    rules.append("Bash")
    with pytest.raises(TypeError):
        base.env["B"] = "3"
    with pytest.raises(ValueError, match="frozen"):
        base.model = "other"
    with pytest.raises(OptionsValidationError):
        base.replace(max_turns=0)

    derived = base.replace(model="other")
    assert (derived.env, derived.allowed_tools, base.model) == ({"A": "1"}, ("Read",), None)
    assert derived.cwd == Path.cwd() / "relative"
    assert pickle.loads(pickle.dumps(derived)) == derived


def test_repr_hides_secrets():
    server = {"url": "http://127.0.0.1", "headers": {"Authorization": "hush"}}
    options = Options(
        env={"KEY": "hush"},
        settings={"apiKeyHelper": "hush"},
        mcp_servers={"a": server},
        agents={"b": AgentDefinition(description="", prompt="", mcp_servers=[{"a": server}])},
    )
    assert "KEY" in repr(options)
    assert "hush" not in repr(options) + str(options)


@pytest.mark.parametrize("matcher", ["(", "(?i)bash", r"\ABash\Z", "(?P<a>Bash)", "a++", "a{,2}"])
def test_matcher_that_the_cli_cannot_read_is_refused(matcher):
    with pytest.raises(OptionsValidationError, match="regular expression"):
        HookMatcher(matcher=matcher, hooks=[ignore])


@pytest.mark.parametrize("matcher", ["^mcp__.*", "(?:Bash|Edit)$", "^(?!Read)", r"\++|\\A|Bash"])
def test_matcher_in_the_common_syntax_is_kept(matcher):
    assert HookMatcher(matcher=matcher, hooks=[ignore]).matcher == matcher


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"hooks": on("Setup", ignore)}, "Setup does not reach"),
        ({"hooks": on("SessionStart", ignore)}, r"matcher='compact\|clear'"),
        ({"hooks": on("SessionEnd", ignore, "logout")}, "matcher='clear'"),
        ({"hooks": on("Stop", ignore, "Bash")}, "nothing to match"),
        ({"on_question": ignore, "tools": ["Read", lookup]}, "AskUserQuestion"),
        (
            {
                "can_use_tool": lambda *_: PermissionResultAllow(),
                "permission_mode": "bypassPermissions",
                "allow_dangerously_skip_permissions": True,
            },
            "ask_every_tool",
        ),
    ],
)
def test_callback_that_will_not_be_called_as_expected_is_warned_of(given, says):
    with pytest.warns(UserWarning, match=says) as caught:
        Options(**given)
    assert [warning.filename for warning in caught] == [__file__]


def test_permission_update_takes_the_fields_of_its_type():
    with pytest.raises(OptionsValidationError, match="behavior and rules"):
        PermissionUpdate(type="addRules", rules=[{"tool_name": "Bash"}])


@pytest.mark.parametrize(
    ("schema", "output_type", "says"),
    [
        ({"$ref": "http://127.0.0.1/schema.json"}, None, "never fetched"),
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, None, "not in the schema"),
        ({"type": "text"}, None, "not a JSON Schema"),
        ({"type": "json_schema"}, None, "needs a 'schema'"),
        ({"type": "object"}, int, "choose one"),
        (None, Client, "pydantic cannot describe"),
    ],
)
def test_unusable_output_shape_is_refused_before_any_launch(schema, output_type, says):
    with pytest.raises(OptionsValidationError, match=says):
        Client(Options(output_format=schema), output_type=output_type)


def test_fields_are_given_by_name():
    with pytest.raises(TypeError, match="HookMatcher takes its fields by name, such as matcher="):
        HookMatcher("Bash", [print])


def test_options_can_be_made_again_from_all_their_fields():
    options = Options(model="haiku", max_turns=2)
    assert Options(**dict(options)) == options
    assert Options(**options.model_dump()) == options
    assert Options.model_validate_json(options.model_dump_json()) == options
