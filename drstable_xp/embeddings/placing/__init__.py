"""New rows on an existing embedding. No row's place depends on the other new rows."""
