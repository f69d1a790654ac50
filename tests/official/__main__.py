"""Compares the two SDKs, and exits with 1 if they differ."""

import argparse
import json
import sys
from functools import partial

from tests.official.running import RECORD, RECORDED, observe

PACKAGES = ("openinference", "langsmith", "braintrust", "logfire", "ag_ui", "agent_framework")
GENERATED = {"schemas": 2000, "sessions": 300}
"""How many inputs a comparison draws. The record has only the first few."""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("official", help="a Python with the official SDK, the packages and ours")
parser.add_argument("without", help="the same, without the official SDK")
parser.add_argument("only", nargs="*", help="names of programs or packages")
parser.add_argument("--record", action="store_true", help="write the record for the default tests")
given = parser.parse_intermixed_args()
on_official = partial(observe, python=given.official, official=True)


def differences(name, theirs, ours):
    keys = [key for key in {**theirs, **ours} if theirs.get(key) != ours.get(key)]
    print(f"{name}: {len(keys)} of {len(theirs)} differ", flush=True)
    for key in keys[:20]:
        print(f"  {key}\n    official: {theirs.get(key)}\n    compat:   {ours.get(key)}")
    return len(keys)


def compare(name):
    if name not in PACKAGES:
        arguments = [name, GENERATED[name]] if name in GENERATED else [name]
        return differences(name, on_official(*arguments), observe(*arguments, python=given.without))
    theirs = on_official("packages", name)
    print(f"{name} on the official SDK: {theirs}")
    return sum(
        differences(f"{name}, {how} it", theirs, observe("packages", name, python=python))
        for how, python in (("beside", given.official), ("without", given.without))
    )


if given.record:
    seen = {f"{name} {key}": value for name in RECORDED for key, value in on_official(name).items()}
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in seen.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
else:
    sys.exit(sum(map(compare, given.only or (*RECORDED, *PACKAGES))) > 0)
