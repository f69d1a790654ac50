"""Label many reviews with a pool, and pay for none of them twice. Runs with no key."""

from typing import Literal

import anyio
from pydantic import BaseModel

from claude_agent import Pool
from claude_agent.testing import HttpError, ModelRequest, ScriptedModel, ToolCall

REVIEWS = ["Works well.", "Broke in a day.", "<garbled>", "Works, and is quiet."]


class Label(BaseModel):
    mood: Literal["happy", "unhappy"]


def script(request: ModelRequest) -> HttpError | ToolCall | str:
    if "<garbled>" in request.prompt:
        return HttpError(400, "The review could not be read.")
    if request.tool_results:
        return "Done."
    return ToolCall(
        "StructuredOutput", {"mood": "happy" if "Works" in request.prompt else "unhappy"}
    )


async def main() -> None:
    async with (
        ScriptedModel(script) as model,
        Pool(model.options(tools=[]), size=2, output_type=Label) as pool,
    ):
        prompts = [f"Label this review: {review}" for review in REVIEWS]
        checkpoint = model.cwd / "labels.jsonl"
        for run in ("First run", "Second run, which sends only what failed"):
            print(run)
            async for item in pool.map(prompts, ordered=False, checkpoint=checkpoint, retries=2):
                label = type(item.error).__name__ if item.error else item.output.mood
                print(f"  {REVIEWS[item.index]:22} {label:9} ${item.cost_usd:.4f}")


anyio.run(main)
