"""Find a prior scan's lesions again on a follow-up. See docs/methods/segmentation.md.

Importing this package does not load SimpleITK.
"""

from analysis.tracking.alignment import Alignment
from analysis.tracking.lesions import Found, NotFound, track_lesion
from analysis.tracking.registration import Registration, register

__all__ = ["Alignment", "Found", "NotFound", "Registration", "register", "track_lesion"]
