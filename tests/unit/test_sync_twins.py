"""The sync API mirrors the async one, and its loop survives whatever runs on it."""

import asyncio
import contextvars
import inspect
from functools import partial

import pytest

import claude_agent
from claude_agent import CLIConnectionError, OptionsValidationError, sync
from claude_agent._base.portal import current_portal


def run(function, *args):
    return current_portal().call(partial(function, *args))


def public(kind):
    return {name: getattr(kind, name) for name in dir(kind) if not name.startswith("_")}


def parameters(member):
    if isinstance(member, property):
        return "property"
    return [(p.name, p.kind, p.default) for p in inspect.signature(member).parameters.values()]


@pytest.mark.parametrize("name", ["Batch", "Client", "Pool", "Turn"])
def test_each_member_has_a_twin_with_the_same_parameters(name):
    theirs, ours = public(getattr(claude_agent, name)), public(getattr(sync, name))
    wanted = {key.replace("aclose", "close"): parameters(value) for key, value in theirs.items()}

    assert {key: parameters(value) for key, value in ours.items()} == wanted
    assert not any(map(inspect.iscoroutinefunction, ours.values()))


def test_entry_points_take_the_same_parameters():
    assert parameters(sync.query) == parameters(claude_agent.query)
    assert parameters(sync.resume_approval) == parameters(claude_agent.resume_approval)
    assert parameters(sync.Client.__init__) == parameters(claude_agent.Client.__init__)
    assert parameters(sync.Pool.__init__) == parameters(claude_agent.Pool.__init__)


@pytest.mark.parametrize("prompt", ["", b"bytes", {"role": "user"}, 5, None])
def test_a_bad_prompt_is_refused_at_once(prompt):
    with pytest.raises(OptionsValidationError, match="prompt"):
        sync.query(prompt)


def test_an_unconnected_client_says_so():
    with pytest.raises(CLIConnectionError, match="not connected"):
        sync.Client().query("Hello")


def test_run_gives_the_value_in_the_callers_context():
    user = contextvars.ContextVar("user")
    user.set("ada")

    async def greet(word):
        return f"{word}, {user.get()}"

    assert run(greet, "Hello") == "Hello, ada"


@pytest.mark.parametrize("error", [ValueError, TimeoutError, SystemExit, KeyboardInterrupt])
def test_an_error_reaches_the_caller_and_spares_the_loop(error):
    async def loop():
        return asyncio.get_running_loop()

    async def fail():
        raise error

    before = run(loop)
    with pytest.raises(error):
        run(fail)
    assert run(loop) is before


def test_nested_calls_do_not_wait_on_a_loop_that_they_hold_up():
    async def descend(depth):
        if depth == 0:
            return "bottom"
        if depth % 2:
            return await asyncio.to_thread(run, descend, depth - 1)
        return run(descend, depth - 1)

    assert run(descend, 4) == "bottom"
