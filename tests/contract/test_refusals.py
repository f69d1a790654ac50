"""All that a program lacks is refused by its name, before the model is asked anything."""

import pytest

from claude_agent import Client, UnsupportedCapabilityError, query
from tests.contract.features import FEATURES
from tests.contract.marks import shows


async def refused_name(asking):
    try:
        await asking
    except UnsupportedCapabilityError as refusal:
        assert repr(refusal.feature) in str(refusal)
        return refusal.feature
    return None


@shows()
async def test_each_option_that_is_lacking_is_refused(model, program):
    wrong = {}
    for name, feature in FEATURES.items():
        if not (feature.options or feature.provider) or program.has(name):
            continue
        fields = dict(feature.options)
        if feature.provider:
            fields["provider"] = program.provider(**feature.provider)
        # An option that it cannot be used without may be lacking too, and be named first.
        names = {name, *(option for option in fields if not program.has(option))}
        refused = await refused_name(query("Go", model.options(**fields)).result())
        if refused not in names:
            wrong[name] = refused
    assert (wrong, model.requests) == ({}, [])


@shows(optional="supported_models supported_commands supported_agents account_info get_settings")
async def test_each_control_that_is_lacking_is_refused_and_the_rest_answer(model, program):
    async with Client(model.options()) as client:
        claimed = {name for name in FEATURES if program.has(name) and not FEATURES[name].claimed_by}
        assert {name for name in FEATURES if name in client.capabilities} == claimed

        lacking = [name for name in FEATURES if FEATURES[name].control and name not in claimed]
        assert [await refused_name(FEATURES[name].control(client)) for name in lacking] == lacking
        with pytest.raises(UnsupportedCapabilityError) as refusal:
            await client.control_request("no_such_request")
        assert refusal.value.feature == "no_such_request"

        if "supported_models" in claimed:
            models = await client.supported_models()
            assert models and all(each.value for each in models)
        if "supported_commands" in claimed:
            assert all(command.name for command in await client.supported_commands())
        if "supported_agents" in claimed:
            assert all(agent.name for agent in await client.supported_agents())
        for name in claimed & {"account_info", "get_settings", "mcp_status", "get_tree"}:
            assert await FEATURES[name].control(client) is not None
    assert model.requests == []
