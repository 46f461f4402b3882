"""Start the engine from this folder, whatever it is called, in any Python that has its libraries."""

import importlib.util
import runpy
import sys
from pathlib import Path

spec = importlib.util.spec_from_file_location("evenground", Path(__file__).with_name("__init__.py"))
if spec and spec.loader:
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
if __name__ == "__main__":
    runpy.run_module("evenground.engine", run_name="__main__")
