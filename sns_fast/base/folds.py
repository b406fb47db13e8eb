"""Deal devices, recordings or houses into the folds of a cross-validation."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from sns_fast.base.digests import key_of


def deal_folds(
    labels: Mapping[str, Collection[str]],
    folds: int,
    seed: int = 0,
    *,
    trained: Collection[str] = (),
    background: Collection[str] = (),
) -> dict[str, int]:
    """Choose the one fold that tests each member, so that every label is spread evenly.

    No fold takes a label's last member out of training. Such a member is left out of the result,
    and so is never tested.

    Args:
        labels: The labels that each member has, by its name.
        folds: How many folds there are.
        seed: Decides which members share a fold.
        trained: The labels that training has from elsewhere, whatever is tested.
        background: The labels that are not scored. They are dealt last, so that every fold gets
            its share of the others.

    Returns:
        The fold of each tested member, from 0 to `folds - 1`.

    Examples:
        Each of the two folds tests one kettle. The only fan always stays in training.

        >>> import sns_fast
        >>> labels = {"old kettle": ["kettle"], "new kettle": ["kettle"], "desk fan": ["fan"]}
        >>> fold_of = sns_fast.toolkit.deal_folds(labels, folds=2)
        >>> sorted(fold_of), sorted(fold_of.values())
        (['new kettle', 'old kettle'], [0, 1])
    """
    members: dict[str, list[str]] = defaultdict(list)
    for name in sorted(labels, key=lambda name: key_of(seed, "folds", name)):
        for label in labels[name]:
            members[label].append(name)
    # The label with the fewest members is dealt first, since it has the least choice.
    order = sorted(members, key=lambda label: (label in background, len(members[label]), label))
    # Training gets these labels from the members alone, so it must keep a member of each.
    only_here = [label for label in order if label not in trained]
    untested = {members[label][0] for label in only_here if len(members[label]) == 1}

    fold_of: dict[str, int] = {}
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    sizes: Counter[int] = Counter()
    for name in dict.fromkeys(name for label in order for name in members[label]):
        if name in untested:
            continue
        own = sorted(labels[name])
        # A member goes to the fold that has the least of its labels, and in a tie to the smallest.
        load_of_fold = [
            (sum(counts[label][fold] / len(members[label]) for label in own), sizes[fold])
            for fold in range(folds)
        ]
        fold_of[name] = fold = load_of_fold.index(min(load_of_fold))
        sizes[fold] += 1
        for label in own:
            counts[label][fold] += 1

    # Members with several labels can still put all of one label into one fold.
    for label in only_here:
        if len({fold_of.get(name) for name in members[label]}) == 1:
            fold_of.pop(members[label][0], None)
    return fold_of
