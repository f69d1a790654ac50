# needs: temporal, postgres
"""Conversations on two workers, one of which is killed. Runs with no key.

Start `temporal server start-dev`, then:
    python examples/temporal_fleet.py localhost:7233 postgresql://localhost/agents [conversations]
"""

import asyncio
import multiprocessing
import sys
import uuid

from temporalio.client import Client
from temporalio.worker import Worker

from claude_agent import Options, tool
from claude_agent.stores import PostgresSessionStore
from claude_agent.temporal import AgentActivities, Conversation, ConversationWorkflow, Decision
from claude_agent.testing import ModelRequest, ScriptedModel, ToolCall


@tool
def refund(order: int) -> str:
    """Refund an order."""
    print(f"Refunding order {order}.", flush=True)
    return "Refunded."


def script(request: ModelRequest) -> ToolCall | str:
    if request.tool_results:
        return "The money is on its way."
    return ToolCall("refund", {"order": int(request.prompt.split()[-1])})


async def work(address: str, dsn: str, queue: str, options: Options) -> None:
    store = PostgresSessionStore(dsn)
    support = options.replace(tools=[refund], require_approval=["refund"], session_store=store)
    await Worker(
        await Client.connect(address),
        task_queue=queue,
        workflows=[ConversationWorkflow],
        activities=[AgentActivities({"support": support}).run_turn],
        max_concurrent_activities=2,  # Each is a CLI process.
        max_cached_workflows=0,  # So that no conversation waits for a worker that has died.
    ).run()


def run_worker(address: str, dsn: str, queue: str, options: Options) -> None:
    asyncio.run(work(address, dsn, queue, options))


async def main(address: str, dsn: str, count: str = "20") -> None:
    client, queue = await Client.connect(address), f"support-{uuid.uuid4()}"
    with ScriptedModel(script) as model:
        given = address, dsn, queue, model.options()
        spawn = multiprocessing.get_context("spawn").Process
        workers = [spawn(target=run_worker, args=given, daemon=True) for _ in range(2)]
        for worker in workers:
            worker.start()

        chats = [
            await client.start_workflow(
                ConversationWorkflow.run,
                Conversation("support"),
                id=f"{queue}-{number}",
                task_queue=queue,
            )
            for number in range(int(count))
        ]
        ask, decide = ConversationWorkflow.ask, ConversationWorkflow.decide
        asked = (chat.execute_update(ask, f"Refund order {n}") for n, chat in enumerate(chats))
        outcomes = await asyncio.gather(*asked)

        workers[0].kill()
        workers[0].join()
        for chat, outcome in zip(chats, outcomes, strict=True):
            assert outcome.pending is not None
            approval = Decision(outcome.pending.tool_use_id, "approve")
            print((await chat.execute_update(decide, approval)).result)
            await chat.signal(ConversationWorkflow.close)
            await chat.result()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
