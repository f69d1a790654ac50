"""A user's own workflow around the activity. Temporal's sandbox imports this file anew."""

from datetime import timedelta

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from claude_agent.temporal import AgentActivities, TurnOutcome, TurnRequest


@workflow.defn
class OneTurn:
    @workflow.run
    async def run(self, prompt: str) -> TurnOutcome:
        return await workflow.execute_activity_method(
            AgentActivities.run_turn,
            TurnRequest("support", str(workflow.uuid4()), str(workflow.uuid4()), prompt),
            start_to_close_timeout=timedelta(minutes=5),
            heartbeat_timeout=timedelta(seconds=30),
        )
