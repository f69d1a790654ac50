"""The parts of a prompt."""

import base64

import pytest

from claude_agent import Document, Image, OptionsValidationError, query
from claude_agent._types.prompts import to_blocks
from tests.support.surface import PNG


def test_every_source_of_an_image_gives_the_same_block(tmp_path):
    (path := tmp_path / "misnamed.jpg").write_bytes(PNG)
    encoded = base64.b64encode(PNG).decode()
    source = {"type": "base64", "media_type": "image/png", "data": encoded}
    for given in (PNG, path, str(path), f"data:image/gif;base64,{encoded}"):
        assert to_blocks(Image(given)) == [{"type": "image", "source": source}]
    assert repr(Image(PNG)) == "<Image image/png>"


@pytest.mark.parametrize(
    ("data", "kind"),
    [(b"\xff\xd8\xff\xe0", "jpeg"), (b"GIF89a", "gif"), (b"RIFF\0\0\0\0WEBPVP8 ", "webp")],
)
def test_kind_of_image_is_read_from_its_bytes(data, kind):
    assert to_blocks(Image(data))[0]["source"]["media_type"] == f"image/{kind}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_document_as_editors_save_it(encoding):
    [block] = to_blocks(Document("Café\r\nau lait".encode(encoding), title="Menu"))
    assert (block["source"]["data"], block["title"]) == ("Café\nau lait", "Menu")


def test_blank_parts_are_left_out_and_torn_characters_mended():
    assert [block["text"] for block in to_blocks(["a", " \n", "b\ud800"])] == ["a", "b\ufffd"]


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: query(""), "empty"),
        (lambda: query([" "]), "empty"),
        (lambda: query(b"Hi"), "not bytes"),
        (lambda: query(["Hi", {"type": "text"}]), "not dict"),
        (lambda: Image("no-such-file.png"), "cannot read 'no-such-file.png'"),
        (lambda: Image(b"<svg/>"), "not a PNG"),
        (lambda: Image("data:image/png;base64,A"), "base64"),
        (lambda: Image(7), "not int"),
        (lambda: Document(PNG), "neither a PDF nor UTF-8"),
        (lambda: Document(b"\n"), "empty"),
    ],
)
def test_bad_prompt_is_refused(make, says):
    with pytest.raises(OptionsValidationError, match=says):
        make()
