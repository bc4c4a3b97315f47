#!/usr/bin/env python3
"""diffmend's command line, for use from a clone. Try: python apply.py --help"""

import sys

from diffmend.cli import main

if __name__ == "__main__":
    sys.exit(main())
