"""No module of the product imports itself by way of others. Imports inside functions count too."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def check_for_circles(*packages):
    graph = grimp.build_graph(*packages, cache_dir=None)
    TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules}).prepare()


def test_the_product_has_no_import_circle():
    check_for_circles("tensorbg", "tensorbg_core", "tensorbg_storage", "tensorbg_flows")


def test_a_circle_through_a_function_is_found(tmp_path, monkeypatch):
    package = tmp_path / "circular"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "first.py").write_text("import circular.second\n")
    (package / "second.py").write_text("def late():\n    import circular.first\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(CycleError, match=r"circular\.first"):
        check_for_circles("circular")
