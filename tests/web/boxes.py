"""Outlined scans made of boxes, whose Dice can be worked out by hand."""

from dataclasses import asdict
from io import BytesIO

import numpy as np

from analysis.imaging.volume import Geometry, Region, Volume
from analysis.response import Role
from trialweb.jobs.models import Job
from trialweb.reads import region_editing
from trialweb.reads.cascade import add_result, tumour_proposals
from trialweb.reads.masks import add_mask, make_mask, put_mask
from trialweb.reads.models import CascadeResult, Mask, Organ
from trialweb.reads.services import Observation, add_lesion
from trialweb.scans.models import Scan, Study
from trialweb.scans.voxels import StagedVolume, store_region
from trialweb.trials.changes import user_change

GRID = Geometry(shape=(24, 64, 64), spacing=(5.0, 4.0, 4.0))


def box(column, width=8, row=20, height=6, first=8, slices=4):
    return Region(np.ones((slices, height, width), bool), (first, row, column))


# 1,382 mL.
LIVER = box(8, 30, row=12, height=36, first=4, slices=16)


def abdomen(seed, tumour=None):
    voxels = np.full(GRID.shape, -1000.0)
    voxels[:, 4:60, 3:61] = -80
    voxels[LIVER.box] = 110
    voxels[(tumour or box(12)).box] = 50
    return Volume((voxels + np.random.default_rng(seed).normal(0, 6, GRID.shape)).astype(np.int16), GRID)


def scanned(cast, code="P1", modality="CT", **values):
    timepoint = cast.timepoint(cast.patient(code, **values), -5)
    study = Study.objects.create(timepoint=timepoint, uid=f"1.{timepoint.pk}", report={}, versions={})
    file = StagedVolume(abdomen(timepoint.pk), BytesIO()).store()
    described = {"label": "Abdomen", "phase": "portal-venous", "grid": asdict(GRID), "acquisition": {}}
    return Scan.objects.create(study=study, volume_file=file, modality=modality, dtype="<i2", **described)


def segmented(reader, scan, region, method="network", organ="Liver"):
    """The worker's mask for a new lesion, which nobody has reviewed."""
    start, shape = np.array(region.offset), np.array(region.voxels.shape)
    ends = [start + shape // 2 * (1, 1, 0) + (0, 0, column) for column in (0, shape[2] - 1)]
    seen = Observation(scan=scan, long_axis=GRID.to_patient(ends).tolist())
    found = add_lesion(
        reader, scan.study.timepoint, role=Role.TARGET, organ=organ, nodal=False, observation=seen
    )
    add_mask(mask := make_mask(found, region, method))
    Job.objects.filter(kind__in=["segment", "features", "background_features"]).delete()
    return mask


def corrected(reader, mask, region):
    with user_change(reader, None, mask.measurement.timepoint.patient) as change:
        return put_mask(change, make_mask(mask.measurement, region, Mask.CORRECTED))


def outlined(reader, scan, region, **options):
    """A mask of the reader's own, where no network has run."""
    return segmented(reader, scan, region, method=Mask.UPLOADED, **options)


def paint_liver(reader, scan, region=LIVER):
    return region_editing.outline_organ(reader, scan, Organ.LIVER, region, method=Mask.CORRECTED)


def cascade_gave(scan, tumours, read=None, liver=LIVER, networks="First"):
    files = {"liver_file": store_region(liver), "tumour_files": [store_region(each) for each in tumours]}
    result = CascadeResult(scan=scan, networks=networks, versions={}, **files)
    add_result(result, read, tumour_proposals(result, read))


def fully_outlined(cast, code="P1", **values):
    scan = scanned(cast, code, **values)
    paint_liver(cast.reader, scan)
    outlined(cast.reader, scan, box(12))
    return scan
