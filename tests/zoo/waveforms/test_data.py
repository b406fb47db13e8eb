import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

import sns_fast
from sns_models import EpochSampler, Mixtures
from sns_models.sampling import shuffled
from sns_models.waveforms.augment import Augmentation, augment
from tests.support.signals import SMALL, arrays_of


@given(
    size=st.integers(1, 3000),
    ranks=st.integers(1, 5),
    seed=st.integers(0, 99),
    epoch=st.integers(0, 99),
)
def test_ranks_share_one_permutation_and_resume_within_it(size, ranks, seed, epoch):
    def order(done=0, **place):
        sampler = EpochSampler(size, seed=seed, **place)
        sampler.set_epoch(epoch, done=done)
        rows = list(sampler)
        assert len(sampler) == len(rows)
        return rows

    whole = order()
    assert sorted(whole) == list(range(size))
    for rank in range(ranks):
        own = whole[rank : size // ranks * ranks : ranks]
        assert order(rank=rank, ranks=ranks) == own
        assert order(7, rank=rank, ranks=ranks) == own[7:]


def test_orders_are_unrelated_and_a_huge_one_needs_no_memory():
    places = np.arange(20_000)
    orders = [places, *(shuffled(places, 20_000, *key) for key in ((0, 0), (0, 1), (1, 0)))]
    assert np.abs(np.corrcoef([*orders, np.roll(orders[1], 1)]) - np.eye(5)).max() < 0.03
    assert shuffled(places, 10**12, 0, 0).mean() == pytest.approx(5e11, rel=0.03)


def test_stored_and_rendered_stores_give_the_same_tensors(store, library, tmp_path):
    sns_fast.generate(tmp_path / "recipes", library, config=SMALL, recipes_only=True)
    plain = arrays_of(store)
    for path in (store, tmp_path / "recipes"):
        (batch,) = DataLoader(Mixtures(path, "test"), batch_size=10)
        for name, tensor in batch.items():
            assert tensor.dtype == torch.float32
            assert np.array_equal(tensor, plain[f"test/{name}"])
        assert len(list(Mixtures(path, "test"))) == 10


def test_fresh_mixtures_change_each_epoch_and_use_only_training_signatures(library):
    dataset = sns_fast.plan(library, preset="paper", examples=300)
    data = Mixtures(dataset, fresh=True)
    first, again, second = (data.batch(range(50), epoch)["current"] for epoch in (0, 0, 1))
    other_seed = Mixtures(dataset, fresh=True, seed=1).batch(range(50))["current"]
    assert torch.equal(first, again)
    for other in (second, other_seed, Mixtures(dataset).batch(range(50))["current"]):
        assert not (first == other).all(1).any()
    signature = dataset.fresh(2000).recipes().signature
    assert set(dataset.signature_split[signature[signature >= 0]]) == {0}
    assert set((signature >= 0).sum(axis=1)) == set(range(1, 11))
    with pytest.raises(sns_fast.StoreError, match="only train"):
        Mixtures(dataset, "test", fresh=True)


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will create")
@pytest.mark.parametrize(
    ("context", "fresh"), [("fork", False), ("fork", True), ("spawn", False), ("spawn", True)]
)
def test_loader_workers_after_the_parent_has_read(store, context, fresh):
    data, order = Mixtures(store, fresh=fresh), EpochSampler(100, seed=3)
    data[0]
    options = {"num_workers": 2 - (context == "spawn"), "multiprocessing_context": context}
    loader = DataLoader(data, 32, sampler=order, persistent_workers=True, timeout=100, **options)
    for epoch in range(2):
        data.set_epoch(epoch)
        order.set_epoch(epoch)
        found = torch.cat([batch["current"] for batch in loader])
        assert torch.equal(found, data.batch(list(order), epoch)["current"])


def test_the_augmentations_have_the_authors_sizes_and_chances():
    torch.manual_seed(0)
    silence = torch.zeros(4000, 200)

    def changed(**chances):
        out = augment(silence, Augmentation(**chances))
        return out[out.any(1)]

    noisy, shifted, spiked = changed(noise=0.5), changed(offset=0.1), changed(spike=0.1)
    assert [len(part) / 4000 for part in (noisy, shifted, spiked)] == pytest.approx(
        [0.5, 0.1, 0.1], abs=0.03
    )
    assert noisy.var() == pytest.approx(0.01, rel=0.02)
    assert shifted.std(1).max() < 1e-6
    assert shifted[:, 0].var() == pytest.approx(0.1, rel=0.25)
    assert set(spiked.sum(1).tolist()) == {-100, 100}
    assert (spiked.count_nonzero(1) == 1).all()
    assert not len(changed())
