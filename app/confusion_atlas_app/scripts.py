"""The page's scripts and styles, and the import map that names them. The browser loads them unbundled."""

import json
from collections.abc import Callable
from pathlib import Path

from confusion_atlas.runs.bundled import assets

SCHEMA = "#schema"


def modules() -> dict[str, Path]:
    """Each file by the name under which it is imported."""
    folder = assets()
    own = {f"#assets/{path.relative_to(folder).as_posix()}": path for path in sorted(folder.glob("*/*.mjs"))}
    libraries = {path.stem: path for path in sorted(folder.glob("vendor/*.mjs"))}
    return {name: path for name, path in own.items() if path not in libraries.values()} | libraries


def import_map(address_of: Callable[[Path], str], schema_address: str) -> str:
    imports = {name: address_of(path) for name, path in modules().items()} | {SCHEMA: schema_address}
    return f'<script type="importmap">{json.dumps({"imports": imports})}</script>'
