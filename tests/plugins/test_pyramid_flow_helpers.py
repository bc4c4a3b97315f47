"""Edge cases of what the patches copy in. tests/upstream/pyramid_flow runs it inside upstream's scripts."""

import random
from bisect import bisect_left

import pytest

from diffmend_plugins.pyramid_flow.bad_rows import BadRows


class Rows:
    def __init__(self, count, bad, share=0.01):
        self.bad, self.max_bad_share = bad, share
        self.bad_rows = BadRows([{"latent": f"{row}.pt"} for row in range(count)])

    def __getitem__(self, index):
        self.bad_rows.read[index] = True
        return self.bad_rows.skip(self, index, OSError("gone")) if index in self.bad else index


def test_a_large_set_stops_long_before_the_share_of_all_its_rows():
    with pytest.raises(RuntimeError, match=r"^11 of the 11 rows read"):
        Rows(1_000_000, range(1_000_000))[0]


def test_the_limit_grows_with_the_rows_read():
    rows = Rows(5000, range(0, 5000, 125))
    assert not {rows[index] for index in range(5000)}.intersection(rows.bad)


def test_data_at_half_the_limit_hardly_ever_stops_64_ranks():
    """The chance that one rank ever passes the limit, summed exactly over the number of its failures."""
    reads, chances, stopped = 3000, [1.0], 0.0
    limits = []  # for each number of failures, the fewest rows read among which it is tolerated
    for failures in range(1, 40):
        rows = Rows(10**5, [])
        rows.bad_rows.failed[: failures - 1] = True
        limits.append(bisect_left(Tolerates(rows), True, failures, reads))
    for read in range(1, reads):
        chances = [0.995 * same + 0.005 * fewer for same, fewer in zip([*chances, 0], [0, *chances])][: len(limits)]
        while len(chances) > 1 and read < limits[len(chances) - 2]:
            stopped += chances.pop()
    assert 0 < 64 * stopped < 1e-3


class Tolerates:
    def __init__(self, rows):
        self.rows = rows

    def __getitem__(self, read):
        bad_rows = self.rows.bad_rows
        bad_rows.read[:], bad_rows.read[:read], bad_rows.failed[-1] = False, True, True
        try:
            bad_rows.skip(self.rows, len(bad_rows.rows) - 1, OSError())
        except RuntimeError:
            return False
        return True


@pytest.mark.parametrize("seed", range(5))
def test_a_third_of_the_rows_missing_stops_it_early(seed):
    rows = Rows(30_000, set(random.Random(seed).sample(range(30_000), 10_000)))
    with pytest.raises(RuntimeError, match=r"^11 of the \d\d rows read"):
        [rows[index] for index in range(100)]


@pytest.mark.parametrize("length", [10, 2000])
def test_a_dataset_may_be_shorter_or_longer_than_its_rows(length):
    class Own(Rows):
        def __len__(self):
            return length

        def __getitem__(self, index):
            self.bad_rows.note(index)
            return self.bad_rows.skip(self, index, OSError()) if index % 20 in self.bad else index % 20

    rows = Own(20, [3], share=0.1)
    assert {rows[index] for index in range(length)} == set(range(min(length, 20))) - {3}


def test_any_share_ends_without_recursion():
    assert Rows(3000, range(1, 3000), share=1)[1] == 0
    with pytest.raises(RuntimeError, match=r"^3000 of the 3000"):
        Rows(3000, range(3000), share=1)[1]


def test_a_block_of_bad_rows_is_replaced_by_different_rows_in_any_order():
    forwards, backwards = Rows(1000, range(100), share=1), Rows(1000, range(100), share=1)
    substitutes = [forwards[index] for index in range(100)]
    assert substitutes == [backwards[index] for index in reversed(range(100))][::-1]
    assert len(set(substitutes)) == 100
