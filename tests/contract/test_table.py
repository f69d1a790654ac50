"""The table in docs/backends.md says only what the tests show."""

from importlib import import_module
from pathlib import Path

from claude_agent import Options
from claude_agent._protocol.setup import HOST_OPTIONS
from tests.contract.features import FEATURES, NEVER_SEEN, has
from tests.contract.marks import SHOWN
from tests.contract.table import PAGE, updated
from tests.integration.test_hooks import PROVOKED
from tests.support.programs import REAL
from tests.unit.test_surface import OPTIONS, covered

TESTS = Path(__file__).parents[1]

# To show one of these, a test must know the program: its files, its tools or its own requests.
# Each is named with the file under tests/integration that shows it there.
SHOWN_ELSEWHERE = {
    "claude": {"test_permissions.py": "Elicitation ElicitationResult"},
    "pi": {"backends/test_pi.py": "get_tree"},
}


def test_table_is_up_to_date():
    assert PAGE.read_text() == updated(PAGE.read_text()), "Run python -m tests.contract.table"


def test_every_option_has_a_row():
    assert Options.model_fields.keys() - HOST_OPTIONS - FEATURES.keys() == set()


def test_every_yes_is_shown():
    for file in Path(__file__).parent.glob("test_*.py"):
        import_module(f"tests.contract.{file.stem}")
    # `test_surface.py` names a test on Claude Code for each option and each control method.
    on_claude = {
        *covered(OPTIONS),
        *PROVOKED,
        *(name for name in FEATURES if FEATURES[name].control),
    }
    shown = SHOWN | {("claude", name) for name in on_claude}
    for backend, files in SHOWN_ELSEWHERE.items():
        for file, names in files.items():
            source = (TESTS / "integration" / file).read_text()
            assert [name for name in names.split() if name not in source] == [], file
            shown.update((backend, name) for name in names.split())
    names = FEATURES.keys() - NEVER_SEEN
    claimed = {(backend, name) for backend in REAL for name in names if has(backend, name)}
    assert sorted(claimed - shown) == []
