"""Compares our messages, hooks and subagents with those in the TypeScript SDK's `sdk.d.ts`.

It exits with 1 if that file has something that we neither type nor list in `LEFT_OUT`.
"""

import argparse
import re
import sys
from pathlib import Path

from pydantic.alias_generators import to_snake

from claude_agent import AgentDefinition, ResultMessage, SystemMessage, UnknownMessage, hooks
from claude_agent._backends.claude import decode

LEFT_OUT = {
    "system/session_state_changed": "the SDK acts on it, and does not deliver it",
    "system/mirror_error": "the TypeScript SDK makes it up; we raise SessionStoreError",
    "system/control_request_progress": "it is about a control that we have no method for",
    "system/worker_shutting_down": "it is for hosted sessions",
    "system/files_persisted": "it is for hosted sessions",
    "AgentDefinition.criticalSystemReminder_EXPERIMENTAL": "CLI 2.1.358 ignores it",
    "AgentDefinition.observer": "it is behind an experimental switch, and would pass no guard",
    "AgentDefinition.observerMessage": "it needs observer",
}
RENAMED = {"PermissionRequestOutput.decision": "permission"}

COMMENT = re.compile(r"/\*.*?\*/|^\s*//[^\n]*", re.S | re.M)
DECLARATION = re.compile(r"\btype (\w+) = (.*?)(?=^(?:export|declare) |\Z)", re.S | re.M)


class Declarations:
    """The type aliases of a file. This reads the plain form that `tsc` writes, and no more."""

    def __init__(self, source):
        self.bodies = dict(DECLARATION.findall(COMMENT.sub("", source)))

    def members(self, name):
        """The aliases in a union, with those of any union within it."""
        if "{" in self.bodies[name]:
            return [name]
        parts = re.findall(r"\w+", self.bodies[name])
        return [member for part in parts if part in self.bodies for member in self.members(part)]

    def fields(self, name):
        """The type of each field that an alias itself declares, as text."""
        depth, outermost = 0, ""
        for character in self.bodies[name]:
            depth -= character == "}"
            if depth == 1:
                outermost += character
            depth += character == "{"
        return dict(re.findall(r"(\w+)\??: ([^;]*);", outermost))


def has_field(model, name):
    if model is None:
        return False
    name = RENAMED.get(f"{model.__name__}.{name}", name)
    aliases = {field.serialization_alias for field in model.model_fields.values()}
    is_property = isinstance(getattr(model, to_snake(name), None), property)
    return name in model.model_fields or name in aliases or is_property


def messages(theirs):
    """Each kind of message: its name, our class for it or `None`, and their fields."""
    for member in theirs.members("SDKMessage"):
        fields = theirs.fields(member)
        kind = fields["type"].strip("'")
        if kind == "result":
            yield kind, ResultMessage, fields
            continue
        subtype = fields.get("subtype", "").strip("'")
        ours = type(decode.message({"type": kind, "subtype": subtype}))
        name = f"{kind}/{subtype}" if subtype else kind
        yield name, None if ours in (SystemMessage, UnknownMessage) else ours, fields


def hook_fields(theirs):
    for name in theirs.bodies:
        if name == "BaseHookInput":
            ours = name
        elif name == "SyncHookJSONOutput":
            ours = "HookOutput"
        elif found := re.fullmatch(r"(\w+)Hook(?:Specific)?(Input|Output)", name):
            ours = found[1] + found[2]
        else:
            continue
        for field in theirs.fields(name):
            if field not in ("hookEventName", "hookSpecificOutput"):  # The SDK writes these.
                yield f"{ours}.{field}", has_field(getattr(hooks, ours, None), field)


def compare(source, *, message_fields=False):
    """For each heading, whether we type each of their names."""
    theirs = Declarations(source)
    sections = {
        "kinds of message": {name: ours is not None for name, ours, _ in messages(theirs)},
        "hook fields": dict(hook_fields(theirs)),
        "fields of a subagent": {
            f"AgentDefinition.{field}": has_field(AgentDefinition, field)
            for field in theirs.fields("AgentDefinition")
        },
    }
    if message_fields:
        sections["fields of messages"] = {
            f"{name}.{field}": has_field(ours, field)
            for name, ours, fields in messages(theirs)
            for field in fields
            if ours is not None and (field != "message" or name not in ("user", "assistant"))
        }
    return sections


def main(arguments=None):
    parser = argparse.ArgumentParser("scripts/compare-types", description=__doc__)
    parser.add_argument("file", type=Path, help="the path of sdk.d.ts")
    parser.add_argument("--all", action="store_true", help="also compare the fields of messages")
    given = parser.parse_args(arguments)
    try:
        sections = compare(given.file.read_text("utf-8-sig"), message_fields=given.all)
    except (OSError, UnicodeError) as error:
        parser.error(str(error))
    except KeyError as error:
        parser.error(f"{given.file} does not declare {error}. Is it the SDK's sdk.d.ts?")
    is_behind = False
    for heading, typed in sections.items():
        print(f"{sum(typed.values())} of {len(typed)} {heading}")
        for name in (name for name in typed if not typed[name]):
            print(f"  {name}: {LEFT_OUT.get(name, 'MISSING')}")
            is_behind |= name not in LEFT_OUT
    return int(is_behind)


if __name__ == "__main__":
    sys.exit(main())
