"""What the tests of `Chats` share."""

from claude_agent.testing import ToolCall

ASKING = ("approval_asked", "question_asked")


async def turn_of(chats, chat_id, prompt_id):
    """All the events of one turn."""
    return [event async for event in chats.follow(chat_id, prompt_id=prompt_id)]


async def say(chats, chat_id, prompt, **named):
    return await turn_of(chats, chat_id, await chats.send(chat_id, prompt, **named))


async def until(events, *types):
    """Read up to the first event of one of these types, and return all that was read."""
    read = []
    async for event in events:
        read.append(event)
        if event.type in types:
            return read
    raise AssertionError(f"no {types} in {read}")


async def asked(chats, chat_id, prompt_id):
    return (await until(chats.follow(chat_id, prompt_id=prompt_id), *ASKING))[-1]


def text_of(events):
    return "".join(event.text for event in events if event.type == "text")


def said(history):
    return [(bubble.role, bubble.text) for bubble in history.bubbles]


def append_to(path):
    """A call that needs permission, and leaves a line each time that it runs."""
    return ToolCall("Bash", {"command": f"echo ran >> {path}"})
