"""The module ``#schema``, from which the scripts take the view's fields, the panels' inputs and the marks.

The server and the exported page make it as they need it. The linters and the scripts' tests read a copy:
``python -m confusion_atlas_app.schema > build/schema.mjs``.
"""

import json
from dataclasses import asdict
from functools import cache
from typing import Any

from confusion_atlas.causes.colours import BY_CAUSE, CAUSE_COLOURS
from confusion_atlas.figures import marks
from confusion_atlas.figures.matrix import MOST_NAMED
from confusion_atlas.views.focus import MOST_NEIGHBOURS
from confusion_atlas_app.regions import REGIONS
from confusion_atlas_app.state import Rules, State
from confusion_atlas_app.tabs import TABS

_SCRIPT_TYPES = {"integer": "number", "number": "number", "string": "string", "boolean": "boolean"}

STYLESHEET = [
    {
        "selector": "node",
        "style": {
            **dict.fromkeys(("width", "height"), "data(size)"),
            **{"shape": "data(shape)", "opacity": "data(opacity)", "background-color": "data(fill)"},
            **{"border-width": "data(rim)", "border-color": "data(colour)", "overlay-opacity": 0},
        },
    },
    {
        "selector": "node[?ringed]",
        "style": {"outline-width": marks.MARKS.ring, "outline-offset": marks.MARKS.ring, "outline-color": "data(ink)"},
    },
    {
        "selector": "core",
        "style": {"active-bg-opacity": 0, "selection-box-color": marks.HIGHLIGHT, "selection-box-opacity": 0.25},
    },
]
"""Cytoscape's. The scene sets every size and colour."""


def _fields() -> dict[str, dict[str, Any]]:
    fields = {}
    for name, described in State.model_json_schema()["properties"].items():
        own, *nothing = described.get("anyOf", [described])
        item = own.get("items") or own.get("prefixItems", [own])[0]
        rules = next((part for part in State.model_fields[name].metadata if isinstance(part, Rules)), Rules())
        fields[name] = {
            "type": item["type"],
            "list": own["type"] == "array",
            "length": own.get("maxItems"),
            "nullable": bool(nothing),
            "choices": list(TABS) if name == "tab" else own.get("enum"),
            "least": own.get("minimum"),
            "most": own.get("maximum"),
            "default": described["default"],
            **asdict(rules),
        }
    return fields


def _type_of(field: dict[str, Any]) -> str:
    one = " | ".join(map(json.dumps, field["choices"])) if field["choices"] else _SCRIPT_TYPES[field["type"]]
    return one + ("[]" if field["list"] else "") + (" | null" if field["nullable"] else "")


@cache
def schema_module() -> str:
    fields = _fields()
    regions = {
        region: [
            {"name": name, "inputs": panel.inputs, "news": panel.news, "when": panel.when}
            for name, panel in panels.items()
        ]
        for region, panels in REGIONS.items()
    }
    tabs = {
        name: {
            **{"inputs": tab.inputs, "section": tab.section or tab.title, "stage": tab.stage},
            **{"overlay": bool(tab.overlay), "timelines": tab.timelines},
            **{"figures": bool(tab.figures), "table": bool(tab.table) or name == "graph"},
        }
        for name, tab in TABS.items()
    }
    colours = {"communities": marks.COMMUNITIES, "grey": marks.NO_COMMUNITY, "ink": marks.INK, "paper": marks.PAPER}
    colours |= {"causes": CAUSE_COLOURS, "by_cause": BY_CAUSE}
    types = '@type {{import("#assets/model/types.mjs").{}}}'
    constants = {
        "FIELDS": (types.format("Fields"), fields),
        "REGIONS": (types.format("Regions"), regions),
        "TABS": (types.format("Tabs"), tabs),
        "MARKS": ("", asdict(marks.MARKS)),
        "LIMITS": ("", {"neighbours": MOST_NEIGHBOURS, "named_rows": MOST_NAMED}),
        "COLOURS": ("", colours),
        "STYLESHEET": ("@type {any}", STYLESHEET),
    }
    properties = "".join(f" * @property {{{_type_of(field)}}} {name}\n" for name, field in fields.items())
    exports = (
        f"/** {doc} */\nexport const {name} = {json.dumps(value)};\n" for name, (doc, value) in constants.items()
    )
    return f"/**\n * @typedef {{object}} State\n{properties} */\n{''.join(exports)}"


if __name__ == "__main__":
    print(schema_module())
