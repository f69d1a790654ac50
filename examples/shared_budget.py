"""Thirty extractions under one budget, which runs out part of the way. Runs with no key."""

import anyio
from pydantic import BaseModel

from claude_agent import Budget, BudgetExceededError, Pool
from claude_agent.testing import ModelRequest, ScriptedModel, ToolCall, Usage


class Invoice(BaseModel):
    number: int


def script(request: ModelRequest) -> list[ToolCall | Usage]:
    number = int(request.prompt.split()[-1])
    return [ToolCall("StructuredOutput", {"number": number}), Usage(input_tokens=10_000)]


async def main() -> None:
    budget = Budget(usd=0.20)
    async with (
        ScriptedModel(script) as model,
        Pool(model.options(tools=[], budget=budget), max_running=2, output_type=Invoice) as pool,
    ):
        items = await pool.map(f"Read invoice {number}" for number in range(30))

    print("Read:", [item.output.number for item in items if item.error is None])
    print("Not begun:", sum(isinstance(item.error, BudgetExceededError) for item in items))
    print(budget)  # Over the limit by less than one reply for each of the two that run at once.


anyio.run(main)
