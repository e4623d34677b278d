"""Write api.md from the signatures and docstrings of the public API: `uv run python docs/api.py`."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
PACKAGE = Path(__file__).parents[1] / "tensorbg"
INTRODUCTION = """\
# Python reference

[Usage](usage.md#from-python) and [Questions](questions.md) have examples, [Settings](settings.md) describes the
methods' settings, and [Tensor geometry](geometry.md) covers `tensorbg.geometry`. Failures are raised as
`tensorbg.TensorbgError`. `docs/api.py` writes this page from the code.
"""
FUNCTIONS = (
    "run",
    "segment",
    "open_results",
    "sort_files",
    "save_megadetector",
    "view",
    "make_reel",
    "cut_originals",
    "save_changes",
)
FOR_COMMANDS = ("open", "readers", "findings", "event_table")  # These methods of `Results` are not for users.
LONGEST_LINE = 110


def _statements(module: str) -> list[ast.stmt]:
    return ast.parse((PACKAGE / module).read_text("utf-8")).body


def _markdown(node: ast.FunctionDef | ast.ClassDef) -> str:
    """Convert a docstring in NumPy's style: each section becomes a title and a list."""
    summary, *sections = re.split(r"^(\w+)\n-{3,}\n", ast.get_docstring(node) or "", flags=re.MULTILINE)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.findall(r"^(\S.*)\n((?: +.*\n?)+)", body, flags=re.MULTILINE)
        parts += [f"**{title}**", "\n".join(f"- `{name}`: {' '.join(text.split())}" for name, text in entries)]
    return "\n\n".join(parts)


def _function(node: ast.FunctionDef, prefix: str) -> str:
    node.args.args = [argument for argument in node.args.args if argument.arg != "self"]
    arguments = re.sub(r": '([^']+)'", r": \1", ast.unparse(node.args)).replace("=", " = ")
    if len(arguments) > LONGEST_LINE - 40:
        arguments = "\n    " + re.sub(r", (?=\*|\w+:)", ",\n    ", arguments) + ",\n"
    returns = ast.unparse(node.returns).strip("'") if node.returns else "None"
    return f"### {prefix}.{node.name}\n\n```text\n{node.name}({arguments}) -> {returns}\n```\n\n{_markdown(node)}"


def _class(module: str, name: str, prefix: str) -> Iterator[str]:
    [node] = [node for node in _statements(module) if isinstance(node, ast.ClassDef) and node.name == name]
    yield f"## {prefix}\n\n{_markdown(node)}"
    for method in node.body:
        if isinstance(method, ast.FunctionDef) and not method.name.startswith("_") and method.name not in FOR_COMMANDS:
            yield _function(method, prefix)


def _types() -> Iterator[str]:
    statements = _statements("keywords.py")
    yield "## Types\n\nThese are in `tensorbg.keywords`."
    yield "\n".join(
        f"- `{ast.unparse(alias.targets[0])}`: {' '.join(ast.literal_eval(docstring.value).split())}"
        for alias, docstring in pairwise(statements)
        if isinstance(alias, ast.Assign) and isinstance(docstring, ast.Expr)
    )
    for node in statements:
        if isinstance(node, ast.ClassDef) and node.name.endswith("Keywords"):
            keys = "\n".join(ast.unparse(key) for key in node.body if isinstance(key, ast.AnnAssign))
            yield f"### {node.name}\n\n```text\n{keys}\n```\n\n{_markdown(node)}"


def page() -> str:
    functions = {node.name: node for node in _statements("api.py") if isinstance(node, ast.FunctionDef)}
    parts = [
        INTRODUCTION.strip(),
        "## Functions",
        *(_function(functions[name], "tensorbg") for name in FUNCTIONS),
        *_class("queries/results.py", "Results", "Results"),
        *_class("accessor.py", "Accessor", "ds.tensorbg"),
        *_class("tensor_methods.py", "TensorMethods", "Tensors"),
        *_types(),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
