import sys

from diffmend.cli import main

sys.exit(main())
