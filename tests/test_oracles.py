import ast
from pathlib import Path


def imported_packages(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_oracles_share_no_code_with_what_they_check():
    oracles = (Path(__file__).parent / "oracles").rglob("*.py")
    assert [p.name for p in oracles if "remblai" in imported_packages(p.read_bytes())] == []
