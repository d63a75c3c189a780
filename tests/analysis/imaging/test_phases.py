import pytest

from tests.analysis.imaging.dicom_studies import ct_series, take_in

IODINE = {"ContrastBolusAgent": "Iohexol"}


def phases(folder, *series):
    files = [file for index, extra in enumerate(series) for file in ct_series(first=1 + 10 * index, **extra)]
    return [volume.proposed_phase for volume in take_in(folder, files).volumes]


@pytest.mark.parametrize(
    ("description", "phase"),
    [
        ("PRE LIVER", "unenhanced"),
        ("Abdomen_late arterial 2.0", "arterial"),
        ("PORTAL VENOUS", "portal-venous"),
        ("5 min delay", "delayed"),
        ("Abdomen W/WO contrast", ""),
        ("Arterial and venous", ""),
        ("Heart", ""),
        ("Liver pre-TACE", ""),
        ("PRE OP portal venous", "portal-venous"),
    ],
)
def test_a_description_proposes_a_phase(tmp_path, description, phase):
    assert phases(tmp_path, {"SeriesDescription": description}) == [phase]


@pytest.mark.parametrize(
    ("time", "phase"),
    [("095900", "unenhanced"), ("100030", "arterial"), ("100110", "portal-venous"), ("100300", "delayed")],
)
def test_time_after_the_bolus_proposes_a_phase(tmp_path, time, phase):
    assert phases(tmp_path, IODINE | {"ContrastBolusStartTime": "100000", "AcquisitionTime": time}) == [phase]


@pytest.mark.parametrize("time", ["000000", "093000", "150000"])
def test_a_blanked_bolus_time_is_no_evidence(tmp_path, time):
    assert phases(tmp_path, IODINE | {"ContrastBolusStartTime": "000000", "AcquisitionTime": time}) == [""]


def test_passes_of_one_series_follow_their_order_not_their_shared_description(tmp_path):
    both = IODINE | {"series": 4, "SeriesDescription": "Arterial"}
    found = phases(tmp_path, {}, both | {"AcquisitionNumber": 2}, both | {"AcquisitionNumber": 3})
    assert found == ["unenhanced", "arterial", "portal-venous"]


def test_separate_series_follow_their_times(tmp_path):
    times = {3: "100035", 4: "100000", 5: "100300"}
    series = [IODINE | {"series": number, "AcquisitionTime": time} for number, time in times.items()]
    assert phases(tmp_path, *series) == ["portal-venous", "arterial", "delayed"]


@pytest.mark.parametrize("attributes", [{}, IODINE, {"ContrastBolusAgent": "NONE"}])
def test_no_evidence_gives_no_proposal(tmp_path, attributes):
    assert phases(tmp_path, attributes) == [""]
