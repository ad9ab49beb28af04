"""`python -m lazyt` is the `lazyt` command."""

import sys

from lazyt._cli import main

sys.exit(main())
