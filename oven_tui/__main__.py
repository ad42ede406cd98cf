import sys

from oven_tui.cli import main

sys.exit(main())
