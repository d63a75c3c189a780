"""The central review's patients. Each is there to leave one kind of work waiting."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from analysis.imaging.volume import Volume
from analysis.simulation import SimulatedPatient, render_visit, simulate_patient

# Every 9 weeks until week 18, then every 12.
INTERVAL_DAYS, WIDENING = 63, [[126, 84]]
VISITS = {"Baseline": -7, "Week 9": 63, "Week 18": 126, "Week 30": 210}
OWN_SITE, OTHER_SITE = "Site A", "Site B"


@dataclass(frozen=True)
class Story:
    code: str
    site: str
    days_on_treatment: int
    visits: int = 1
    # Each reader's typed size of one liver target, in mm, visit by visit.
    sizes: tuple[tuple[int, ...], ...] = ()
    # The patient of the CT simulation who lends their images and lesions.
    phantom: int | None = None
    has_thick_slices: bool = False
    is_assigned: bool = True

    def start(self, today: date) -> date:
        return today - timedelta(self.days_on_treatment)

    def dates(self, today: date) -> dict[str, date]:
        return {name: self.start(today) + timedelta(day) for name, day in [*VISITS.items()][: self.visits]}

    def simulated(self) -> SimulatedPatient:
        assert self.phantom is not None
        return simulate_patient(self.phantom)

    def volumes(self) -> list[Volume]:
        if self.phantom is None:
            return []
        patient = self.simulated()
        volumes = [render_visit(patient, visit) for visit in patient.visits[: self.visits]]
        return [_thickened(each) if self.has_thick_slices else each for each in volumes]


def _thickened(volume: Volume) -> Volume:
    voxels, (between, down, across) = volume.voxels[::3], volume.geometry.spacing
    return Volume(voxels, replace(volume.geometry, shape=voxels.shape, spacing=(3 * between, down, across)))


DISPUTED = Story("REV-001", OWN_SITE, 80, visits=2, phantom=1)
UNREAD = Story("REV-002", OTHER_SITE, 5, phantom=4)
FAILED_QC = Story("REV-003", OWN_SITE, 3, phantom=8, has_thick_slices=True)
OVERDUE = Story("REV-004", OWN_SITE, 230, visits=3, sizes=((50, 46, 44), (52, 47, 46)))
QUERIED = Story("REV-005", OWN_SITE, 124, visits=2, sizes=((38, 35), (39, 36)))
# 23% above the nadir for one reader, and 14% for the other.
ADJUDICATED = Story("REV-006", OTHER_SITE, 150, visits=3, sizes=((60, 48, 59), (62, 50, 57)))
AMENDED = Story("REV-007", OTHER_SITE, 140, visits=3, sizes=((40, 36, 38), (41, 33, 38)))
# Week 9's new size, which puts week 18 at 23% above the nadir.
AMENDED_MM = 31
STORIES = (
    DISPUTED,
    UNREAD,
    FAILED_QC,
    OVERDUE,
    QUERIED,
    ADJUDICATED,
    AMENDED,
    Story("REV-008", OTHER_SITE, 225, visits=4, sizes=((70, 45, 40, 41), (68, 46, 42, 42))),
    Story("REV-009", OTHER_SITE, 14, is_assigned=False),
    Story("REV-010", OWN_SITE, 66, is_assigned=False),
)
