"""What import-linter, which holds the tiers, cannot see."""

from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import claude_agent


def test_no_file_is_in_an_import_circle():
    """Lazy and type-only imports count, and so does a module's import of its own package."""
    graph = grimp.build_graph("claude_agent", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules)


def test_no_private_module_is_loose_at_the_root():
    files = Path(claude_agent.__file__).parent.glob("*.py")
    assert sorted(file.name for file in files) == ["__init__.py", "__main__.py", "sync.py"]
