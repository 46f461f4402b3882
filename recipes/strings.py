"""Write the plugin's strings for Qt Linguist: `python recipes/strings.py > i18n/evenground_fr.ts`."""

import ast
import sys
from pathlib import Path
from xml.etree import ElementTree as Xml

ROOT = Path(__file__).resolve().parent.parent


def strings() -> list[str]:
    """Every argument of `tr`. It must be a literal, or no translator would ever see it."""
    trees = [ast.parse(path.read_bytes()) for path in sorted(ROOT.glob("ui/**/*.py"))]
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return list(
        dict.fromkeys(
            ast.literal_eval(c.args[0]) for c in calls if getattr(c.func, "id", "") == "tr"
        )
    )


if __name__ == "__main__":
    context = Xml.SubElement(root := Xml.Element("TS", version="2.1"), "context")
    Xml.SubElement(context, "name").text = "EvenGround"
    for text in strings():
        Xml.SubElement(message := Xml.SubElement(context, "message"), "source").text = text
        Xml.SubElement(message, "translation", type="unfinished")
    Xml.indent(root)
    sys.stdout.buffer.write(Xml.tostring(root, "utf-8", xml_declaration=True))
