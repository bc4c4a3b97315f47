"""Starts one of diffmend's modules in the user's interpreter: start.py NAME MODULE [ARGUMENT]...

`worker.py` copies this file into a temporary folder, beside links to diffmend's packages.
"""

import os
import runpy
import sys

if __name__ == "__main__":
    start, name, module, *arguments = sys.argv
    sys.path.insert(0, os.path.dirname(start))  # PYTHONSAFEPATH would leave it out
    sys.argv[:] = [name, *arguments]
    try:
        runpy.run_module(module, run_name="__main__")
    except ModuleNotFoundError as error:
        advice = "install it there, or name your training environment's Python with --python"
        print(f"error: {sys.executable} lacks {error.name}; {advice}", file=sys.stderr)
        sys.exit(2)
