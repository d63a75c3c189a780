"""Jobs and clients at work on an installation of its own, while its parts fail."""
