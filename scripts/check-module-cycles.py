#!/usr/bin/env python3
"""Fails when the top-level modules of a crate import each other in a cycle.

Usage: check-module-cycles.py CRATE_DIRECTORY...

Test modules are ignored, because they may build their fixtures with any part of the crate.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|\bb?r(\#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL
)
INLINE_TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", re.DOTALL | re.MULTILINE)
REEXPORT = re.compile(r"^(?:pub\S* )?use (?:crate::|self::)?(\w+)::([^;]*);", re.MULTILINE)
PATH_TOKEN = re.compile(r"\w+|[{},]")

Imports = dict[str, dict[str, Path]]
"""For each module: the modules that it imports, each with one file that does so."""


def read_code(path: Path) -> str:
    """Returns the source at `path` without comments, literals and inline test modules."""
    return INLINE_TEST_MODULE.sub("", COMMENT_OR_LITERAL.sub("", path.read_text()))


def list_first_segments(code: str, offset: int) -> Iterator[str]:
    """Yields the first segment of the path, or of each path in the group, at `offset`."""
    depth, is_first_segment = 0, True
    for match in PATH_TOKEN.finditer(code, offset):
        token = match[0]
        if token in "{},":
            depth += (token == "{") - (token == "}")
            is_first_segment = depth == 1
        elif is_first_segment:
            is_first_segment = False
            yield token
        if depth == 0:
            return


def collect_imports(source_directory: Path) -> Imports:
    """Returns the imports between the top-level modules under `source_directory`."""
    modules = {path.stem for path in source_directory.iterdir()} - {"bin", "lib", "main"}
    module_of_name = {module: module for module in modules}
    for module, names in REEXPORT.findall(read_code(source_directory / "lib.rs")):
        if module in modules:
            module_of_name = dict.fromkeys(re.findall(r"\w+", names), module) | module_of_name

    imports: Imports = {module: {} for module in sorted(modules)}
    for path in sorted(source_directory.rglob("*.rs")):
        segments = path.relative_to(source_directory).with_suffix("").parts
        if segments[0] not in modules or any(name.endswith("tests") for name in segments):
            continue
        depth = len(segments) - (segments[-1] == "mod")
        code = read_code(path)
        for root in re.finditer(rf"(?<![\w:])(?:crate::|(?:super::){{{depth}}})", code):
            for name in list_first_segments(code, root.end()):
                imported = module_of_name.get(name, segments[0])
                if imported != segments[0]:
                    imports[segments[0]].setdefault(imported, path)
    return imports


def check_crate(crate_directory: Path) -> bool:
    """Returns whether the crate is free of cycles, and prints one cycle otherwise."""
    imports = collect_imports(crate_directory / "src")
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        print(f"{crate_directory}: import cycle {' -> '.join(cycle)}")
        for importer, imported in pairwise(cycle):
            print(f"  {imports[importer][imported]} imports {imported}")
        return False
    return True


if __name__ == "__main__":
    results = [check_crate(Path(argument)) for argument in sys.argv[1:]]
    sys.exit(0 if all(results) else 1)
