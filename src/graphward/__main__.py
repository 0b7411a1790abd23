"""`python -m graphward`."""

from graphward.cli.run import main

main()
