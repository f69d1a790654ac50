"""Moving between keys, on the real CLI."""

import json
import logging
import traceback

import pytest

from claude_agent import (
    APIError,
    APIRetryMessage,
    Approve,
    Budget,
    Client,
    CredentialPool,
    Pool,
    Provider,
    RateLimitError,
    ResultMessage,
    create_sdk_mcp_server,
    query,
    resume_approval,
    tool,
)
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support.clis import at_least, both_loops, cli
from tests.support.costs import PRICED, costing
from tests.support.faults import eventually

FIRST, SECOND = KEYS = ["placeholder-first", "placeholder-second"]
ANSWER = ToolCall("StructuredOutput", {"value": 77})


def keys_used(model):
    return [request.headers["x-api-key"] for request in model.requests]


def charging(model, limit, answer="Charged."):
    """A tool, its calls, and a script in which the first key fails once the tool has run."""
    calls = []

    @tool
    def charge() -> str:
        """Charge the card."""
        calls.append(1)
        return "receipt-77"

    def script(request):
        if "receipt-77" not in request:
            return costing(3, ToolCall("charge"))
        return limit if request.headers["x-api-key"] == FIRST else costing(6, answer)

    model.default = script
    return charge, calls


async def test_turn_finishes_on_the_second_key(model, every_cli):
    charge, calls = charging(model, HttpError(429, retry_after=30))
    pool = CredentialPool(KEYS)
    retries = {} if at_least(every_cli, "2.1.104") else {"max_retries": 0}  # It reports none.
    shop = {"shop": create_sdk_mcp_server("shop", tools=[charge])}  # The oldest has no `tools`.
    options = model.options(
        model=PRICED, mcp_servers=shop, allowed_tools=["mcp__shop"], credentials=pool, **retries
    )
    turn = query("Charge it", options)
    prompt_id = turn.prompt_id
    [result] = [message async for message in turn if isinstance(message, ResultMessage)]

    assert (result.result, result.success, calls) == ("Charged.", True, [1])
    assert result.cost_usd == pytest.approx(0.09)
    assert keys_used(model) == [FIRST] * (3 if retries else 2) + [SECOND]
    assert turn.prompt_id == prompt_id
    assert 15 < pool._wait_for(FIRST) <= (60 if retries else 40)


async def test_first_of_a_series_of_prompts_moves_too(model):
    async def prompts():
        yield "Apples"
        yield "Pears"

    model.add(HttpError(429, retry_after=30), "One.", "Two.")
    turn = query(prompts(), model.options(credentials=CredentialPool(KEYS)))
    results = [message.result async for message in turn if isinstance(message, ResultMessage)]
    assert (results, keys_used(model)) == (["One.", "Two."], [FIRST, SECOND, SECOND])
    assert "Apples" in model.requests[1]


@both_loops
async def test_pooled_call_is_approved_and_its_turn_moves_on_under_a_budget(model):
    charge, calls = charging(model, HttpError(429, retry_after=30), ANSWER)
    budget, store = Budget(usd=1), InMemorySessionStore()
    options = model.options(
        model=PRICED,
        tools=[charge],
        require_approval=["charge"],
        session_store=store,
        budget=budget,
        credentials=CredentialPool(KEYS),
    )
    async with Pool(options, size=1, output_type=int) as pool:
        held = await pool.query("Charge it").result()
    result = await resume_approval(held.pending, Approve(), options, output_type=int).result()

    assert (result.output, calls, keys_used(model)) == (77, [1], [FIRST, FIRST, SECOND])
    assert (held.cost_usd, result.cost_usd, budget.spent_usd) == pytest.approx((0.03, 0.06, 0.09))
    assert await held.pending.status(store) == "done"


async def test_command_is_not_run_again(model):
    (commands := model.home / ".claude" / "commands").mkdir(parents=True)
    (commands / "pay.md").write_text("Pay the invoice.")
    model.add(HttpError(429, retry_after=30), "Paid.")
    async with Client(model.options(credentials=CredentialPool(KEYS))) as client:
        assert (await (await client.command("/pay")).result()).result == "Paid."
    before, after = (json.dumps(r.messages).count("Pay the invoice.") for r in model.requests)
    assert after == before > 0


async def test_steering_is_not_lost_to_a_rate_limit(model):
    pause = Pause()

    def limit(request):
        pause._reached.set()  # An error cannot follow a part, so the Pause is worked by hand.
        pause._released.wait()
        return HttpError(429, retry_after=1)

    model.add(limit)
    model.default = "Done."
    async with Client(model.options(credentials=CredentialPool(KEYS))) as client:
        turn = await client.query("Write a poem")
        await pause.reached()
        await turn.steer("In French")
        await client.mcp_server_status()  # Once this is answered, the CLI has read the steer.
        pause.release()
        assert (await turn.result()).success
    assert "In French" in model.requests[-1]


async def test_subagent_that_is_rate_limited_fails_and_its_caller_moves(model):
    task = {"description": "Look", "prompt": "Look", "subagent_type": "general-purpose"}
    model.add(ToolCall("Agent", task | {"run_in_background": False}))
    model.default = lambda r: HttpError(429) if r.headers["x-api-key"] == FIRST else "Done."
    options = model.options(tools=["Agent"], credentials=CredentialPool(KEYS), max_retries=0)
    assert (await query("Delegate", options).result()).result == "Done."
    assert keys_used(model) == [FIRST, FIRST, FIRST, SECOND]
    assert model.requests[2].tool_results[0].is_error


async def test_turn_that_waits_for_a_key_can_be_interrupted(model):
    keys = CredentialPool([FIRST], max_wait=7200)
    keys._retire(FIRST, 3600)
    async with Client(model.options(credentials=keys)) as client:
        turn = await client.query("Hi")
        await eventually(lambda: client._session.turns.last_started)
        await turn.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"
    assert model.requests == []


async def test_provider_is_relaunched_with_the_next_key(model):
    charge, calls = charging(model, HttpError(429, retry_after=30))
    budget = Budget(usd=1)
    provider = Provider(api="anthropic", base_url=model.url, model=PRICED)
    options = model.options(
        tools=[charge], provider=provider, credentials=CredentialPool(KEYS), budget=budget
    )
    result = await query("Charge it", options).result()

    assert (result.result, calls) == ("Charged.", [1])
    assert keys_used(model) == [FIRST, FIRST, SECOND]
    assert budget.spent_usd == 0.09


async def test_relaunch_goes_on_with_a_session_from_a_store(model):
    model.add("Hello, Ada.", HttpError(429, retry_after=30), "You are Ada.")
    store = InMemorySessionStore()
    options = model.options(provider=model.provider(), session_store=store)
    first = await query("I am Ada", options).result()
    resuming = options.replace(resume=first.session_id, credentials=CredentialPool(KEYS))
    await query("Who am I?", resuming).result()

    assert keys_used(model)[1:] == KEYS
    assert "I am Ada" in model.requests[-1]
    assert "Who am I?" in model.requests[-1]
    assert "You are Ada." in json.dumps(await store.load(first.session_id))


async def test_rest_is_shared_and_outranks_the_users_settings(model):
    (model.home / ".claude").mkdir()
    theirs = {"env": {"ANTHROPIC_API_KEY": "placeholder-of-the-user"}}
    (model.home / ".claude" / "settings.json").write_text(json.dumps(theirs))
    # A delay this long makes the CLI give up at once, without telling it.
    model.add(HttpError(429, retry_after=3600), ToolCall("StructuredOutput", {"value": 1}), "Two.")
    options = model.options(credentials=CredentialPool(KEYS), persist_session=False)
    async with Client(options) as idle:
        assert (await query("One", options, output_type=int).result()).output == 1
        await (await idle.query("Two")).result()
    assert keys_used(model) == [FIRST, SECOND, SECOND]


async def test_change_of_key_keeps_the_other_settings(model):
    touch = ToolCall("Write", {"file_path": str(model.cwd / "file"), "content": ""})
    model.add(HttpError(429, retry_after=30), touch, ToolCall("Bash", {"command": "env"}), "Done.")
    settings = {"permissions": {"deny": ["Edit(/**)", "Edit(//**)"]}, "env": {"COLOUR": "teal"}}
    options = model.options(
        credentials=CredentialPool(KEYS), settings=settings, allowed_tools=["Write", "Bash"]
    )
    await query("Hi", options).result()
    assert not (model.cwd / "file").exists()
    assert "COLOUR=teal" in model.requests[-1]


async def test_no_other_credential_or_route_reaches_the_cli(model):
    launches = []

    def spawn(launch):
        launches.append(launch)
        return launch

    model.add("Hello.")
    rivals = {"ANTHROPIC_AUTH_TOKEN": "placeholder-token", "CLAUDE_CODE_USE_BEDROCK": "0"}
    options = model.options(
        credentials=CredentialPool(KEYS), env=rivals, cli_path=cli(), spawn=spawn
    )
    await query("Hi", options).result()
    assert [launches[0].env[name] for name in rivals] == ["", ""]
    assert "authorization" not in model.requests[0].headers


async def test_when_every_key_is_limited_the_turn_fails_and_none_is_tried_again(model):
    model.default = HttpError(429, retry_after=3600)
    options = model.options(credentials=CredentialPool(KEYS, rest=600))
    async with Client(options) as client:
        with pytest.raises(RateLimitError):
            await (await client.query("Hi")).result()
        with pytest.raises(RateLimitError, match="Every key is resting"):
            await (await client.query("Hi")).result()
    assert keys_used(model) == KEYS


async def test_short_rests_are_waited_out_but_not_for_ever(model):
    model.default = HttpError(429)
    options = model.options(credentials=CredentialPool(KEYS, rest=0.05), max_retries=0)
    with pytest.raises(RateLimitError):
        await query("Hi", options).result()
    assert keys_used(model) == [FIRST, SECOND, FIRST]


async def test_lone_key_is_left_to_the_clis_retries(model):
    model.add(HttpError(429), "Here.")
    messages = [m async for m in query("Hi", model.options(credentials=CredentialPool([FIRST])))]
    assert any(isinstance(message, APIRetryMessage) for message in messages)
    assert [request.prompt for request in model.requests] == ["Hi", "Hi"]


async def test_keys_reach_no_message_error_or_log(model, caplog):
    caplog.set_level(logging.DEBUG)
    model.add(HttpError(429, retry_after=30))
    model.default = lambda request: HttpError(400, f"Bad key {request.headers['x-api-key']}")
    options = model.options(model=PRICED, credentials=CredentialPool(KEYS), debug=True)
    said = [repr(options)]
    with pytest.raises(APIError, match=r"Bad key \*\*\*") as caught:
        async for message in query("Hi", options):
            said.append(message.model_dump_json())
    everything = "".join([*said, *traceback.format_exception(caught.value), caplog.text])
    assert [key for key in KEYS if key in everything] == []
