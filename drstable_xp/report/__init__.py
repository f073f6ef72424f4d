"""The HTML page. Only `page` and what it imports need the plot extra."""
