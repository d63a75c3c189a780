from trialweb.dashboard.inclusion import Inclusion


def test_reasons_that_differ_only_in_days_are_one_with_their_range():
    reasons = ["Censored at 120 days.", "No scan.", "Censored at 63.5 days.", "Censored at 90 days."]
    grouped = Inclusion({}, list(enumerate(reasons)), []).unknown_by_reason
    assert [(why, len(own)) for why, own in grouped] == [
        ("Censored at 63.5 to 120 days.", 3),
        ("No scan.", 1),
    ]
