"""The `drstable-xp` command: one module per subcommand, registered in `app`."""

from drstable_xp.cli.app import main

__all__ = ["main"]
