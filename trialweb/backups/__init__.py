"""Backing up an installation, restoring one, and checking its stored files."""
