"""``python -m sclabel``."""

import sys

from sclabel._cli import main

if __name__ == "__main__":
    sys.exit(main())
