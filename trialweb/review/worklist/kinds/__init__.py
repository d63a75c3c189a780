"""The kinds of item, by subject."""
