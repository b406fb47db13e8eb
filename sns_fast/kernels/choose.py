"""Draw which signatures a mixture holds."""

import numpy as np

from sns_fast.base.units import (
    Float64Array,
    Int32Array,
    Int64Array,
    IntArray,
    RecordArray,
    UInt64Array,
)
from sns_fast.kernels.draw import uniform
from sns_fast.kernels.jit import inner_kernel, kernel

_FURTHER_CHANCE = 0.25  # A slot for a further device of a label is filled with this chance.


@inner_kernel
def _choose_evenly(key: np.uint64, row: int, labels: int, count: int, out: Int32Array) -> None:
    """Draw `count` of the `labels` into `out`, of shape (slots,), all with the same chance.

    The result is that of `_choose_by_weight` with weights of 1, but takes no pass over the labels.
    """
    for slot in range(count):
        out[slot] = int(uniform(key, row, slot) * (labels - slot))
    # Each draw is a rank among the labels that were left. It becomes an index by moving up past
    # the labels that were drawn before it. A branch here would be mispredicted half the time.
    for slot in range(count - 2, -1, -1):
        for later in range(slot + 1, count):
            out[np.uint64(later)] += out[np.uint64(later)] >= out[np.uint64(slot)]


@inner_kernel
def _choose_by_weight(
    key: np.uint64, row: int, weights: Float64Array, left: Float64Array, count: int, out: Int32Array
) -> None:
    """Draw `count` labels into `out`, of shape (slots,), each with a chance by its weight.

    `weights` and the scratch array `left` have the shape (labels,).
    """
    for label in range(len(left)):
        left[label] = weights[label]
    for slot in range(count):
        total = 0.0
        for weight in left:
            total += weight
        target, chosen = uniform(key, row, slot) * total, 0
        for label in range(len(left)):
            if left[label] > 0:
                chosen = label
                target -= left[label]
                if target < 0:
                    break
        left[chosen], out[slot] = 0, chosen


@kernel
def choose_labels(
    key: np.uint64, rows: Int64Array, loads: Int64Array, weights: Float64Array, out: Int32Array
) -> None:
    """Draw the labels of each example in turn, by weight and without replacement.

    Args:
        key: The key of the draws.
        rows: Each example's index in its split, of shape (examples,).
        loads: How many labels each example gets, of shape (examples,).
        weights: The weight of each label, of shape (labels,).
        out: Receives indexes into `weights`, padded with -1, of shape (examples, slots).
    """
    left, even = np.empty(len(weights)), True
    for weight in weights:
        if weight != 1:
            even = False
    for row in range(len(rows)):
        for slot in range(out.shape[1]):
            out[row, slot] = -1
        if even:
            _choose_evenly(key, rows[row], len(weights), loads[row], out[row])
        else:
            _choose_by_weight(key, rows[row], weights, left, loads[row], out[row])


@kernel
def choose_counts(
    key: np.uint64, rows: Int64Array, values: Int64Array, bounds: Float64Array, out: Int64Array
) -> None:
    """Draw the number of labels that are on in each example.

    Args:
        key: The key of the draws.
        rows: Each example's index in its split, of shape (examples,).
        values: The numbers to choose from, of shape (choices,).
        bounds: The running sum of their chances without the final 1, of shape (choices - 1,).
        out: Receives one of `values` for each example, of shape (examples,).
    """
    for row in range(len(rows)):
        drawn, passed = uniform(key, rows[row], 0), 0
        for bound in bounds:
            passed += bound <= drawn  # A branch on a random number would be mispredicted.
        out[row] = values[passed]


@kernel
def choose_members(
    key: np.uint64,
    rows: Int64Array,
    members: Int32Array,
    first: Int64Array,
    counts: Int64Array,
    chosen: Int32Array,
) -> None:
    """Replace each chosen label with one of its signatures.

    Args:
        key: The key of the draws.
        rows: Each example's index in its split, of shape (examples,).
        members: The split's signatures, grouped by label, of shape (members,).
        first: Where each label begins in `members`, of shape (labels,).
        counts: How many members each label has, of shape (labels,).
        chosen: Labels, padded with -1, of shape (examples, slots). It receives the signatures.
    """
    for row in range(len(rows)):
        for slot in range(chosen.shape[1]):
            if chosen[row, slot] < 0:
                break
            label = np.uint64(chosen[row, slot])
            place = first[label] + int(uniform(key, rows[row], slot) * counts[label])
            chosen[row, slot] = members[np.uint64(place)]


@inner_kernel
def _add_unless_on(loads: RecordArray, slot: int, signature: int, device: IntArray) -> None:
    """Put `signature` into `loads[slot]`, unless its device is on in an earlier slot."""
    taken = False
    for other in range(slot):
        playing = loads[other].signature
        # This has no branch, since the slots are filled at random.
        taken |= (playing >= 0) & (device[playing] == device[signature])
    loads[slot].signature = -1 if taken else signature


@kernel
def fill_slots(
    keys: UInt64Array,
    rows: Int64Array,
    chosen: Int32Array,
    empty: float,
    further: int,
    members: Int32Array,
    peers: Int64Array,
    background: Int32Array,
    device: IntArray,
    out: RecordArray,
) -> None:
    """Set the signature in every slot of some recipes.

    The first slots get the chosen signatures. The next `further` slots may get other devices of the
    same labels, and the remaining slots may get background. A device that is already on is not
    added again, so a label with a single device has a single load.

    Args:
        keys: The keys of the draws for empty examples, further devices and background; (3,).
        rows: Each example's index in its split, of shape (examples,).
        chosen: One signature for each label that is on, padded with -1; (examples, label slots).
        empty: The chance that an example gets none of its chosen signatures.
        further: The number of slots for further devices.
        members: The split's signatures, grouped by label, of shape (members,).
        peers: Where the members with each signature's label begin and end; (signatures, 2).
        background: The split's signatures of the background. It may be empty.
        device: Each signature's device, of shape (signatures,).
        out: The loads, of shape (examples, slots). Only their `signature` is set.
    """
    targets = chosen.shape[1]
    background_slots = out.shape[1] - targets - further
    for at in range(len(rows)):
        row, loads, present = rows[at], out[at], 0
        for slot in range(len(loads)):
            loads[slot].signature = -1
        if uniform(keys[0], row, 0) >= empty:
            for slot in range(targets):
                loads[slot].signature = chosen[at, slot]
                present += chosen[at, slot] >= 0  # A branch would be mispredicted.
        further_end = targets + further if present > 0 else targets
        for slot in range(targets, further_end):
            if uniform(keys[1], row, 3 * slot) < _FURTHER_CHANCE:
                sibling = chosen[at, int(uniform(keys[1], row, 3 * slot + 1) * present)]
                first, end = peers[sibling, 0], peers[sibling, 1]
                peer = members[first + int(uniform(keys[1], row, 3 * slot + 2) * (end - first))]
                _add_unless_on(loads, slot, peer, device)
        if len(background):
            for number in range(int(uniform(keys[2], row, 0) * (1 + background_slots))):
                drawn = background[int(uniform(keys[2], row, 1 + number) * len(background))]
                _add_unless_on(loads, targets + further + number, drawn, device)
