import pandas as pd
import pytest

from drstable_xp.matching import Ids, Missing, OnlyCounts, Repeated, match_ids


@pytest.fixture(params=[tuple, lambda ids: pd.Index(list(ids))], ids=["tuple", "index"])
def match(request):
    def match(ours, theirs, trust_counts):
        model = Ids("model", request.param(ours), ours in ("012", "123"))
        other = Ids("other", request.param(theirs), theirs in ("012", "123"))
        found = match_ids(model, other, trust_counts=trust_counts)
        if isinstance(found, list):
            return found
        return ("id" if found.by_id else "position") if found.order is None else list(found.order)

    return match


@pytest.mark.parametrize("trust_counts", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("aab", "aab", "id"),
        ("abc", "cab", [1, 2, 0]),
        ("012", "201", [1, 2, 0]),
        ("abc", "ade", [Missing("other", "model", "b", 2)]),
        ("ab", "bca", [Missing("model", "other", "c", 1)]),
        ("aba", "abb", [Repeated("model", "a", 2), Repeated("other", "b", 2)]),
        ("abc", "abb", [Missing("other", "model", "c", 1), Repeated("other", "b", 2)]),
    ],
)
def test_what_files_and_frames_share(match, ours, theirs, expected, trust_counts):
    assert match(ours, theirs, trust_counts) == expected


@pytest.mark.parametrize(
    ("ours", "theirs", "trusted", "distrusted"),
    [
        ("201", "012", [2, 0, 1], [OnlyCounts("other")]),
        ("012", "123", "position", [Missing("other", "model", "0", 1)]),
        ("cab", "012", "position", [Missing("other", "model", "c", 3)]),
        ("012", "925", "position", [Missing("other", "model", "0", 2)]),
    ],
)
def test_ids_that_only_count(match, ours, theirs, trusted, distrusted):
    assert match(ours, theirs, True) == trusted
    assert match(ours, theirs, False) == distrusted
