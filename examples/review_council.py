"""A lead agent asks two specialists, and gives a typed verdict. Runs with no key."""

from pydantic import BaseModel

from claude_agent import Agent, Budget
from claude_agent.testing import ModelRequest, ScriptedModel, ToolCall


class Verdict(BaseModel):
    ship: bool
    reasons: list[str]


def script(request: ModelRequest) -> list[ToolCall] | str:
    if "Find security holes" in request.system:
        return "The query is built from raw input."
    if "Find slow code" in request.system:
        return "It makes one query for each row."
    if not request.tool_results:
        return [ToolCall(name, {"task": request.prompt}) for name in ("security", "speed")]
    reasons = [result.text.splitlines()[0] for result in request.tool_results]
    return [ToolCall("StructuredOutput", {"ship": False, "reasons": reasons})]


with ScriptedModel(script) as model:
    options = model.options()
    security = Agent("security", instructions="Find security holes.", options=options)
    speed = Agent("speed", instructions="Find slow code.", options=options)
    lead = Agent(
        "lead",
        instructions="Ask both specialists, then decide.",
        tools=[security.as_tool(), speed.as_tool()],
        output_type=Verdict,
        options=options,
    )
    budget = Budget(usd=1)
    result = lead.run_sync("Can the new search page ship?", budget=budget)

print(result.output)
print(f"The lead alone cost ${result.total_cost_usd:.4f}, and all three ${result.cost_usd:.4f}.")
print(budget)
