"""`python -m foreloom`."""

from foreloom.cli import main

main()
