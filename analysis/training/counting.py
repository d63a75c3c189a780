"""How many scans one training takes. Importing this does not load PyTorch."""

from analysis.errors import InputError

MOST_SCANS = 1000


def check_scan_count(count: int) -> None:
    if count > MOST_SCANS:
        raise InputError(f"Training takes at most {MOST_SCANS:,} scans.")
