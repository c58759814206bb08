"""`lint-imports` holds the layers. This holds the modules inside each."""

from graphlib import TopologicalSorter

import grimp


def test_there_is_no_import_circle():
    """An import inside a function counts too. One for annotations alone does not."""
    packages = "sandbox", "dialects", "sqlsandbox_client"
    graph = grimp.build_graph(*packages, exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # Its error names the circle.
    assert order.index("dialects.base") < order.index("sandbox.cli.main")
