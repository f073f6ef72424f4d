"""`python -m drstable_xp` runs the command line."""

from drstable_xp.cli import main

if __name__ == "__main__":
    main()
