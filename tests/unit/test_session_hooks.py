"""The feature that runs hooks at the start and the end, with no process."""

from claude_agent import Options
from claude_agent._features.session_hooks import SessionHooksFeature
from claude_agent._session.user_hooks import UserHooks
from tests.support.host import hosting
from tests.support.surface import on


async def test_cli_is_left_only_the_causes_that_it_sends():
    inputs = []
    hooks = on("SessionStart", inputs.append, "resume|compact") | on("Stop", inputs.append)
    options = Options(hooks=hooks | on("SessionEnd", inputs.append, "other"), resume="earlier")

    async with hosting(SessionHooksFeature(UserHooks(options).run), options) as host:
        left = {event: matchers[0].matcher for event, matchers in host.options.hooks.items()}
        assert left == {"SessionStart": "compact", "Stop": None}

    assert [(each.hook_event_name, each.session_id) for each in inputs] == [
        ("SessionStart", "earlier"),
        ("SessionEnd", "earlier"),
    ]
