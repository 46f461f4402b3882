"""Write what is derived from `engine/options.py`: Processing's schema and the manual's option tables."""

import json
from pathlib import Path

from evenground.engine.cli import placeholder
from evenground.engine.declare import flag
from evenground.engine.options import COMMANDS

ROOT = Path(__file__).parents[1]
OPENING = """# Options

In Python an option is a keyword, with `_` for `-`. In Processing it is that keyword in capitals.
An option that would have no effect is [refused](commands.md).
"""
BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}


def derived() -> dict[Path, str]:
    """Return the text of each derived file."""
    schemas = {declared.command: declared.describe() for declared in COMMANDS}
    return {
        ROOT / "resources" / "commands.json": json.dumps(schemas, indent=1) + "\n",
        ROOT / "docs" / "options.md": _manual(schemas),
    }


def _manual(schemas: dict[str, dict]) -> str:
    """An option that several commands share is described once, and named under each."""
    commands = ["| Command | What it does |", "|---|---|"]
    users: dict[tuple[str, str], list[str]] = {}
    for command, schema in schemas.items():
        arguments = "".join(f" {name.upper()}" for name in schema["positional"])
        commands.append(f"| `{command}{arguments}` | {schema['description']} |")
        for name, option in schema["properties"].items():
            if name not in schema["positional"]:
                usage = f"{flag(name)} {placeholder(option)}".strip().replace("|", "\\|")
                required = name in schema.get("required", [])
                text = _meaning(option, required, schema["properties"])
                users.setdefault((usage, text), []).append(command)
    options = ["| Option | Commands | Meaning |", "|---|---|---|"]
    options += [f"| `{u}` | {', '.join(c)} | {text} |" for (u, text), c in sorted(users.items())]
    return "\n".join([OPENING, *commands, "", *options, ""])


def _meaning(option: dict, required: bool, others: dict) -> str:
    sentences = [option["description"]]
    if bounds := [f"{words} {option[key]:g}" for key, words in BOUNDS.items() if key in option]:
        sentences.append(f"{' and '.join(bounds).capitalize()}.")
    if required:
        sentences.append("Required.")
    elif option["default"] is not None and option["kind"] != "flag":
        sentences.append(f"Default: {option['default']}.")
    for key, words in {"needs": "Needs", "excludes": "Not with"}.items():
        related = [n for n in option[key] if n in others and "default" in others[n]]
        if related:
            sentences.append(f"{words} {' or '.join(f'`{flag(n)}`' for n in related)}.")
    return " ".join(sentences)


if __name__ == "__main__":
    for path, text in derived().items():
        path.write_text(text, "utf-8", newline="\n")
