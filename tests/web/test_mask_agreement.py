"""Boxes of one height and depth, so that Dice is twice the shared columns over the sum of the widths."""

import csv
from datetime import date

import pytest
from django.urls import reverse

from analysis.response import Role
from tests.web.boxes import LIVER, box, cascade_gave, corrected, outlined, paint_liver, scanned, segmented
from tests.web.rest.world import token_of
from trialweb.cuts.source import Frozen, truncated
from trialweb.exports import TABLES, Selection
from trialweb.networks.agreement import pairs_of
from trialweb.networks.summary import summarise
from trialweb.reads.digests import Live, load_dossiers
from trialweb.reads.mask_editing import accept_mask
from trialweb.reads.proposals import accept_proposal
from trialweb.scans.models import Study

NARROW_LIVER = box(8, 20, row=12, height=36, first=4, slices=16)


def pairs(cast, against, structure="tumour"):
    found = pairs_of(Live(cast.trial, cast.trial.patients.all()))
    return [each for each in found if (each.against, each.structure) == (against, structure)]


def outcomes(cast, against, structure="tumour"):
    return [(each.fate, each.dice, each.unchanged) for each in pairs(cast, against, structure)]


def test_readers_lesions_are_matched_by_overlap_and_not_by_name(cast):
    scan = scanned(cast)
    outlined(cast.reader, scan, box(10))
    outlined(cast.reader, scan, box(30))
    outlined(cast.manager, scan, box(32))
    outlined(cast.manager, scan, box(50))
    assert [
        (each.reader, each.lesion, each.other_lesion, each.fate, each.dice) for each in pairs(cast, "reader")
    ] == [
        ("reader", "T2", "T1", "compared", 0.75),
        ("reader", "T1", "", "unmatched", None),
        ("manager", "T2", "", "unmatched", None),
    ]


def test_an_automatic_mask_is_no_readers_until_it_is_accepted(cast):
    scan = scanned(cast)
    outlined(cast.manager, scan, box(12))
    mask = segmented(cast.reader, scan, box(10))
    assert outcomes(cast, "reader") == outcomes(cast, "line-network") == [("unreviewed", None, False)]
    accept_mask(cast.reader, mask)
    assert outcomes(cast, "reader") == [("compared", 0.75, False)]
    assert outcomes(cast, "line-network") == [("compared", 1, True)]


def test_two_readers_who_accept_automatic_masks_are_marked_unchanged(cast):
    scan = scanned(cast)
    for reader, column in ((cast.reader, 10), (cast.manager, 11)):
        accept_mask(reader, segmented(reader, scan, box(column)))
    assert outcomes(cast, "reader") == [("compared", 0.875, True)]


def test_the_final_mask_is_held_against_the_first_that_the_network_gave(cast):
    first = segmented(cast.reader, scanned(cast), box(10))
    corrected(cast.reader, corrected(cast.reader, first, box(11)), box(14))
    assert outcomes(cast, "line-network") == [("compared", 0.5, False)]


def test_another_segmenters_mask_is_not_the_line_networks(cast):
    accept_mask(cast.reader, segmented(cast.reader, scanned(cast), box(10), method="region-growing"))
    assert outcomes(cast, "line-network") == []


def test_a_tumour_that_the_cascade_missed_counts_as_zero_and_its_extra_ones_are_counted(cast):
    scan = scanned(cast)
    outlined(cast.reader, scan, box(10))
    outlined(cast.reader, scan, box(28))
    outlined(cast.reader, scan, box(50), organ="Spleen")
    cascade_gave(scan, [box(12), box(10, row=40)])
    cascade_gave(scan, [box(10), box(28)], networks="Trained on these very masks")
    expected = [("compared", 0.75, False), ("missed", 0, False), ("unmatched", None, False)]
    assert outcomes(cast, "cascade") == expected
    summary = summarise(pairs(cast, "cascade"))[2]
    assert (summary.lines[0].n, summary.lines[0].mean, summary.missed, summary.unmatched) == (2, 0.375, 1, 1)


def test_the_cascades_own_outlines_count_only_once_a_reader_vouches_for_them(cast):
    scan = scanned(cast)
    read = outlined(cast.reader, scan, box(50), organ="Spleen").measurement.lesion.read
    cascade_gave(scan, [box(12)], read)
    assert outcomes(cast, "cascade", "liver") == [("unreviewed", None, False)]
    paint_liver(cast.reader, scan, LIVER)
    assert outcomes(cast, "cascade", "liver") == [("compared", 1, True)]
    paint_liver(cast.reader, scan, NARROW_LIVER)
    assert outcomes(cast, "cascade", "liver") == [("compared", 0.8, False)]
    finding = accept_proposal(cast.reader, read.proposals.get(), Role.TARGET)
    accept_mask(cast.reader, finding.masks.get())
    assert outcomes(cast, "cascade") == [("compared", 1, True)]


def test_livers_are_compared_but_a_sample_of_liver_is_not(cast):
    scan = scanned(cast)
    paint_liver(cast.reader, scan, LIVER)
    paint_liver(cast.manager, scan, box(10))
    assert outcomes(cast, "reader", "liver") == []
    paint_liver(cast.manager, scan, NARROW_LIVER)
    assert outcomes(cast, "reader", "liver") == [("compared", 0.8, False)]


def test_the_summary_goes_by_size_and_sets_unchanged_masks_apart(cast):
    accept_mask(cast.reader, segmented(cast.reader, scanned(cast, "P1"), box(10)))
    corrected(cast.reader, segmented(cast.reader, scanned(cast, "P2"), box(10)), box(14))
    corrected(cast.reader, segmented(cast.reader, scanned(cast, "P3"), box(10, 16)), box(14, 16))
    lines = summarise(pairs(cast, "line-network"))[1].lines
    assert [(each.size, each.n, each.mean, each.unchanged, each.mean_of_rest) for each in lines] == [
        ("", 3, 0.75, 1, 0.625),
        ("20 to 50 mm", 2, 0.75, 1, 0.5),
        ("50 to 100 mm", 1, 0.75, 0, 0.75),
    ]


@pytest.fixture
def two_sites(cast):
    for code, site, column in (("NORTH1", "North", 12), ("SOUTH1", "South", 14)):
        scan = scanned(cast, code, site=site)
        outlined(cast.reader, scan, box(10))
        other = outlined(cast.manager, scan, box(column))
    return other.measurement


def test_the_page_links_the_worst_pair_first_to_the_reading_room(client, cast, two_sites):
    client.force_login(cast.monitor)
    worst = client.get(reverse("segmentation", args=[cast.trial.pk])).text.partition('id="worst"')[2]
    room = reverse("reading-room-of", args=[cast.trial.pk, two_sites.timepoint_id, two_sites.lesion.read_id])
    assert worst.index("SOUTH1") < worst.index(f"{room}#lesion={two_sites.lesion_id}") < worst.index("NORTH1")


def test_a_member_of_one_site_sees_only_its_patients(client, cast, two_sites):
    member = cast.member("northerner", "statistician", "North")
    client.force_login(member)
    page = client.get(reverse("segmentation", args=[cast.trial.pk])).text
    assert "NORTH1" in page and "SOUTH1" not in page
    rows = TABLES["mask-agreement"].rows(Selection.live(member, cast.trial))
    assert [(row["patient"], row["other"], row["dice"]) for row in rows] == [("NORTH1", "manager", 0.75)]
    client.logout()
    headers = {"Authorization": f"Bearer {token_of(member, cast.trial)}"}
    line = client.get(f"/api/v1/trials/{cast.trial.pk}/networks/agreement", headers=headers).json()[0][
        "lines"
    ][0]
    assert (line["n"], line["mean"]) == (1, 0.75)


def test_a_cut_leaves_out_later_scans(cast):
    scan = scanned(cast)
    cast.typed(scan.study.timepoint.patient, {-5: 30})
    Study._base_manager.update(timepoint=cast.timepoint(scan.study.timepoint.patient, 56))
    scan.refresh_from_db()
    for reader in (cast.reader, cast.manager):
        paint_liver(reader, scan)
    (dossier,) = load_dossiers(cast.trial, cast.trial.patients.all())
    assert len(pairs_of(Frozen(cast.trial, [dossier]))) == 1
    assert pairs_of(Frozen(cast.trial, [truncated(dossier, date(2024, 3, 20))])) == []


def test_the_table_downloads_with_a_row_for_each_pair(client, cast, two_sites):
    client.force_login(cast.statistician)
    response = client.get(reverse("api:table", args=[cast.trial.pk, "mask-agreement"]), {"format": "csv"})
    rows = csv.DictReader(response.text.splitlines())
    assert [(row["against"], row["fate"], row["dice"]) for row in rows] == [
        ("reader", "compared", "0.75"),
        ("reader", "compared", "0.5"),
    ]
