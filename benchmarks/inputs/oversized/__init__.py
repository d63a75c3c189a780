"""An input just past each limit. The numbers are those of docs/limits.md, not the code's constants."""
