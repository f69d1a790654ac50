"""Public classes report their public module, and pickles from release 0.1.0 still load."""

import importlib
import inspect
import pickle
import subprocess
import sys
from pathlib import Path
from typing import get_type_hints

import claude_agent
from claude_agent import Approve, Budget, Options, RateLimitError, Reject, Respond, ResultMessage
from tests.support import api

SAMPLE = Path(__file__).parents[1] / "samples" / "objects-v1.pickle"
PUBLIC = [f"claude_agent{suffix}" for suffix in (*api.DOCUMENTED, ".compat")]


def public_classes():
    for module in map(importlib.import_module, PUBLIC):
        values = (getattr(module, name) for name in module.__all__)
        yield from (v for v in values if inspect.isclass(v) and "claude_agent" in v.__module__)


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def test_each_class_is_found_in_the_public_module_that_it_reports():
    assert [cls for cls in public_classes() if cls.__module__ not in PUBLIC] == []
    assert all(pickle.loads(pickle.dumps(cls)) is cls for cls in public_classes())


def test_so_does_a_class_that_the_sdk_loaded_before_anyone_asked_for_it():
    code = """
import importlib, claude_agent
for module, names in claude_agent._LAZY.items():
    values = vars(importlib.import_module(module, "claude_agent"))
    print(*(values[name].__module__ for name in names if isinstance(values[name], type)))
"""
    assert set(python(code).split()) == {"claude_agent"}


def test_annotations_can_be_resolved():
    unresolved = []
    for cls in public_classes():
        try:
            get_type_hints(cls)
        except NameError as error:
            unresolved.append(f"{cls.__module__}.{cls.__name__}: {error}")
    assert unresolved == []


def test_annotations_of_a_budgets_arguments_can_be_resolved():
    assert get_type_hints(Budget.__init__)["usd"] is float


def test_released_pickle_names_the_same_classes():
    for path, cls in pickle.loads(SAMPLE.read_bytes())["classes"].items():
        module, _, name = path.rpartition(".")
        assert cls is getattr(importlib.import_module(module), name)


def test_released_pickle_holds_working_values():
    old = pickle.loads(SAMPLE.read_bytes())["values"]
    options, result = old["options"], old["result"]

    assert options.replace(model="n").env == {"A": "1"}
    assert (options.skills[0].name, options.provider.model) == ("review", "m")
    assert vars(options).keys() == Options.model_fields.keys()
    assert vars(result).keys() == ResultMessage.model_fields.keys()
    assert (result.cost_usd, result.pending.tool_input) == (0.25, {"command": "ls"})
    assert old["decisions"] == [Approve(updated_input={"a": 1}), Reject("No."), Respond("42")]
    assert (type(old["item"].error), old["item"].error.status) == (RateLimitError, 429)
    assert old["invalid"].issues[0].path == "modle"
    assert old["failed"].result == result
    assert "interrupt" in old["unsupported"].capabilities
    assert old["settings"].sources[0].tier == "inline"
    assert (old["message"].text, old["agent"].options.system_prompt) == ("Hi", "Lead.")


def test_released_pickle_loads_in_a_process_that_has_imported_nothing():
    code = f"import pickle; print(len(pickle.load(open({str(SAMPLE)!r}, 'rb'))['values']))"
    assert python(code) == "13"
    assert python(
        "import pickle; print(pickle.loads(b'cclaude_agent._agents.skills\\nSkill\\n.'))"
    ) == repr(claude_agent.Skill)
