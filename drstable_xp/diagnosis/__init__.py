"""Where a picture misleads. docs/diagnosing.md defines each rule and gives its error rates."""
