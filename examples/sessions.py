"""Look through past sessions, fork one, and resume the fork on another machine."""

import anyio

from claude_agent import (
    fork_session,
    get_session_messages,
    import_session_to_store,
    list_sessions,
    query,
    search_sessions,
)
from claude_agent.stores import History, SQLiteSessionStore
from claude_agent.testing import ScriptedModel


async def main() -> None:
    # Each scripted model has a home and a working directory of its own, as a machine would.
    with (
        ScriptedModel(["Try Lisbon.", "Take the tram."]) as laptop,
        ScriptedModel(["Take a light coat."]) as server,
    ):
        config = laptop.home / ".claude"
        first = await query("Where should I go in May?", laptop.options()).result()
        await query("How do I get around?", laptop.options(resume=first.session_id)).result()

        (match,) = search_sessions("lisbon", config_dir=config)
        fork = fork_session(
            match.session.session_id,
            up_to_message_id=match.message.uuid,
            title="Packing",
            config_dir=config,
        )
        for session in list_sessions(config_dir=config):
            count = len(get_session_messages(session.session_id, config_dir=config))
            print(f"{session.summary} ({count} messages)")

        async with SQLiteSessionStore(server.home / "sessions.db") as store:
            await import_session_to_store(fork, store, config_dir=config)
            options = server.options(session_store=store, resume=fork)
            await query("What do I pack?", options).result()
            for message in await History(store).get_session_messages(fork):
                print(f"  {message.type}: {message.text}")


anyio.run(main)
