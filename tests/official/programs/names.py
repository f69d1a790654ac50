"""The keys of each `TypedDict`, the values of each `Literal`, and small values and errors."""

import itertools
import json
from importlib import import_module, metadata
from typing import Literal, get_args, get_origin, get_type_hints, is_typeddict

import claude_agent_sdk as sdk
from claude_agent_sdk import _errors, types

WIRE_ONLY = ("_", "SDKControl", "SDKHook", "Control")


def shape(value):
    if is_typeddict(value):
        return sorted(k + "?" * (k in value.__optional_keys__) for k in get_type_hints(value))
    if get_origin(value) is Literal:
        return sorted(get_args(value))
    return None


def as_sent(**fields):
    try:
        return types.PermissionUpdate(**fields).to_dict()
    except ValueError:
        return "ValueError"


names = [name for name in (*sdk.__all__, *vars(types)) if not name.startswith(WIRE_ONLY)]
values = {name: getattr(types, name, None) for name in names if name != "HookEvent"}
seen = {name: " ".join(keys) for name, value in values.items() if (keys := shape(value))}
seen["version"] = [sdk.__version__, metadata.version("claude-agent-sdk")]
seen["modules"] = [
    import_module("claude_agent_sdk.query").query is sdk.query,
    sdk.client.ClaudeSDKClient is sdk.ClaudeSDKClient,
    issubclass(_errors.MessageParseError, sdk.ClaudeSDKError),
]
rules = [types.PermissionRuleValue("Read"), types.PermissionRuleValue("Bash", "ls")]
fields = {"rules": rules, "behavior": "deny", "mode": "plan", "directories": []}
for kind, whole in itertools.product(("addRules", "setMode", "addDirectories", "new"), (0, 1)):
    seen[f"update {kind} {whole}"] = as_sent(type=kind, **(fields if whole else {}))
seen["errors"] = [
    str(sdk.ProcessError("Failed", 2, "why")),
    str(sdk.CLINotFoundError("Missing", "/a")),
    [sdk.ResultError("", {"errors": given}).errors for given in (" a ", ["", "b", 1], 5)],
]
hints = sdk.ToolAnnotations(readOnlyHint=True, max_result_size_chars=5)
seen["hints"] = [hints.maxResultSizeChars, hints.model_dump(by_alias=True, exclude_none=True)]
print(json.dumps(seen))
