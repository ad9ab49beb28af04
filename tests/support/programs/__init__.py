"""Random whole programs, and what it takes to tell whether lazyt runs them right.

A program is Python text over the functions of `sides.Side`. `comparison` says which runs must agree.
"""

from programs.comparison import check

__all__ = ["check"]
