"""Trees packed into three arrays, which are small and quick to follow.

An entry is a split if its column is 0 or more. A row goes on to the next entry if its value is at most
the entry's number, and otherwise `jump` entries ahead. A leaf is a run of entries, which each add their
number to output `~column`; there, `jump` counts those that are left.
"""

import numpy as np

from descant.aliases import Array
from descant.jit import kernel
from descant.parallel.threads import in_threads

#: Roots, columns, numbers and jumps.
Packed = tuple[Array, Array, Array, Array]
#: So many rows go down a tree together. Chosen by judgement, to stay in the processor's cache.
_ROWS_AT_ONCE = 8192


def leaf_sums(trees: Packed, rows: Array, n_outputs: int) -> Array:
    """(rows, outputs). The rows must have every column that the trees read."""
    total = np.zeros((len(rows), n_outputs))

    def work(part: slice) -> None:
        for start in range(part.start, part.stop, _ROWS_AT_ONCE):
            block = slice(start, min(start + _ROWS_AT_ONCE, part.stop))
            _add_leaves(*trees, np.ascontiguousarray(rows[block].T), total[block])

    in_threads(work, len(rows), 10 * len(rows) * len(trees[0]))
    return total


def check_packed(trees: Packed, n_features: int, n_outputs: int) -> None:
    """Raise ValueError if stored trees would be read out of bounds."""
    (roots, columns, numbers, jumps), size = trees, len(trees[1])
    goes_on = np.flatnonzero((columns < 0) & (jumps > 1))
    sound = (
        columns.shape == jumps.shape == numbers.shape == (size,)
        and ((roots >= 0) & (roots < size)).all()
        and ((columns >= -n_outputs) & (columns < n_features)).all()
        and ((jumps > 0) & (jumps <= size - np.arange(size) - (columns >= 0))).all()
        and ((columns[goes_on + 1] < 0) & (jumps[goes_on + 1] == jumps[goes_on] - 1)).all()
    )
    if not sound:
        raise ValueError("a tree's nodes point out of bounds")


@kernel
def _add_leaves(
    roots: Array, columns: Array, numbers: Array, jumps: Array, by_column: Array, total: Array
) -> None:
    """Each split divides a run of the rows in two, with no branch on the data.

    That is five times as fast as following each row. Unsigned indices spare the checks for negative ones.
    """
    n_rows, one = len(total), np.uint64(1)
    rows, spare = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    waiting = np.empty((n_rows + 1, 3), np.uint64)
    for root in roots:
        for row in range(n_rows):
            rows[row] = row
        waiting[0, 0], waiting[0, 1], waiting[0, 2], count = root, 0, n_rows, 1
        while count:
            count -= 1
            at, start, stop = waiting[count, 0], waiting[count, 1], waiting[count, 2]
            while columns[at] >= 0 and stop > start:
                values, threshold, left, right = (
                    by_column[columns[at]],
                    numbers[at],
                    start,
                    np.uint64(0),
                )
                for i in range(start, stop):
                    own = rows[i]
                    rows[left], spare[right], goes = own, own, np.uint64(values[own] > threshold)
                    left, right = left + one - goes, right + goes
                for i in range(right):
                    rows[left + np.uint64(i)] = spare[i]
                waiting[count, 0], waiting[count, 1], waiting[count, 2] = (
                    at + np.uint64(jumps[at]),
                    left,
                    stop,
                )
                at, stop, count = at + one, left, count + int(right > 0)
            for entry in range(at, at + np.uint64(jumps[at] if stop > start else 0)):
                output, number = np.uint32(~columns[entry]), numbers[entry]
                for i in range(start, stop):
                    total[rows[i], output] += number
