"""Prompts of every kind reach the model."""

import base64

from claude_agent import Document, Image, ResultMessage
from tests.support.surface import PNG, run, save, sent


async def test_images_and_documents(model, every_cli):
    notes = Document(save(model.home / "notes.txt", "High tide at six."), title="Notes")
    linked = Image(f"{model.url}/chart.png")
    prompt = [Image(PNG), linked, notes, Document(b"%PDF-1.4 brief"), "Compare these."]
    request = await sent(model, prompt=prompt)

    blocks = (block for m in request.messages if m["role"] == "user" for block in m["content"])
    image, link, text, pdf = (block["source"] for block in blocks if "source" in block)
    assert (image["media_type"], base64.b64decode(image["data"])) == ("image/png", PNG)
    assert link["url"].endswith("/chart.png")
    assert text["data"] == "High tide at six."
    assert base64.b64decode(pdf["data"]) == b"%PDF-1.4 brief"
    assert "Compare these." in request


async def test_async_iterable_of_prompts(model):
    async def prompts():
        yield "First"
        assert len(model.requests) == 1  # The next is drawn once the last has been answered.
        yield ["Second", Image(PNG)]

    messages = await run(model, "One.", "Two.", prompt=prompts())
    assert [m.result for m in messages if isinstance(m, ResultMessage)] == ["One.", "Two."]
    assert "One." in model.requests[1]
    assert "Second" in model.requests[1]
