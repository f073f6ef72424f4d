"""The page behind `drstable-xp report`. Nothing here is public."""

from drstable_xp.backend import require

require("matplotlib", extra="plot")
require("jinja2", extra="plot")
