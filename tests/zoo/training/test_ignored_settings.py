"""A setting or an option that would have no effect is an error."""

import json
import shutil

import pytest
import torch

import sns_fast
import sns_models
from sns_models.config import load_run_config
from tests.zoo.conftest import TINY, home


@pytest.mark.parametrize(
    ("model", "config", "key"),
    [
        ("harmonic", {"training": {"halve_after": 2}}, "training.halve_after"),
        ("cold", {"training": {"epochs": 2, "steps": 5}}, "training.epochs"),
        ("tcn", {"training": {"epochs": 2, "minutes": 1}}, "training.epochs"),
        ("cold", {"data": {"variety": "auto"}}, "data.variety"),
        ("cold", {"network": {"blocks": 0, "dropout": 0.1}}, "network.dropout"),
        ("harmonic", {"data": {"variety": 1, "fresh": False}}, "data.variety"),
        ("conv", {"training": {"validation_examples": 8}}, "training.validation_examples"),
        ("conv", {"targets": {"weight": 1, "error": "absolute"}}, "targets.error"),
        ("gru", {"targets": {"weight": 0, "filter_status": True}}, "targets.filter_status"),
        ("gru", {"targets": {"method": "mp", "at": {"fridge": [50, 1, 1]}}}, "targets.at"),
    ],
)
def test_a_key_without_an_effect_is_refused(model, config, key):
    with pytest.raises(sns_fast.ConfigError, match=f"{model} would ignore {key}, since"):
        load_run_config(model, config)


@pytest.mark.parametrize("model", ["conv", "gru", "tcn", "seq2point"])
@pytest.mark.parametrize("centred", [True, False])
def test_masking_is_refused_before_any_data_is_read(model, centred, tmp_path):
    config = {"targets": {"masked": 0.25}, "data": {"centred": centred}}
    with pytest.raises(sns_fast.ConfigError, match=f"{model} cannot read a window with hidden"):
        sns_models.train(model, tmp_path / "absent.zarr", tmp_path / "run", config=config)
    assert not any(tmp_path.iterdir())


class Masking(sns_models.PowerNetwork):
    defaults = {"targets": {"masked": 0.25}, "data": {"centred": False}}

    def forward(self, aggregate):
        return aggregate.nan_to_num(), aggregate.nan_to_num()


@pytest.mark.parametrize("model", ["bert4nilm", Masking])
def test_a_model_that_masks_takes_another_share_but_no_centring(model):
    assert load_run_config(model, {"targets": {"masked": 0.5}}).targets.masked == 0.5
    with pytest.raises(sns_fast.ConfigError, match=r"needs data\.centred = false"):
        load_run_config(model, {"data": {"centred": True}})


@pytest.mark.parametrize("model", sns_models.MODELS)
def test_a_models_own_settings_written_out_are_accepted(model):
    own = load_run_config(model).model_dump()
    assert load_run_config(model, own).model_dump() == own


def test_an_option_overrides_a_config_that_goes_by_epochs():
    config = {"training": {"epochs": 2, "halve_after": 1}}
    assert load_run_config("harmonic", config).training.halve_after == 1
    overridden = load_run_config("harmonic", config, training={"steps": 5}).model_dump()
    assert overridden == load_run_config("harmonic", training={"steps": 5}).model_dump()


def test_a_run_that_holds_such_a_key_loads_and_is_still_the_same_run(run, toy, tmp_path):
    old = shutil.copytree(run, tmp_path / "old")
    record = json.loads((old / "run.json").read_text())
    record["config"]["training"]["halve_after"] = 2
    (old / "run.json").write_text(json.dumps(record))
    as_it_was = TINY | {"training": TINY["training"] | {"halve_after": 2}}
    for config in (as_it_was, TINY):
        again = sns_models.train("cold-small", toy, old, config=config, steps=300)
        assert again.record.weights_digest == record["weights_digest"]
    with pytest.raises(sns_fast.ConfigError, match="would ignore"):
        sns_models.train("cold-small", toy, tmp_path / "new", config=as_it_was, steps=300)


def test_no_variety_is_refused_where_the_stored_mixtures_have_some(toy, make_toy, tmp_path):
    config = TINY | {"data": {"variety": 0}}
    with pytest.raises(sns_fast.ConfigError, match="variety needs fresh"):
        sns_models.train("cold-small", toy, tmp_path, config=config, steps=1)
    assert sns_models.Mixtures(make_toy(mix={"examples": 20, "variety": 0}), variety=0)


class Gated(sns_models.WaveformNetwork):
    class Settings(sns_models.Settings):
        gate: bool = True
        width: int = 8

        def ignored(self):
            return {} if self.gate else {"width": "there is no gate"}

    def __init__(self, settings, facts):
        super().__init__(settings, facts)
        self.layer = torch.nn.Linear(80, len(facts.labels))

    def forward(self, current):
        return self.layer(current[:, :80])

    @staticmethod
    def suggest(trial, around):
        return {"gate": False, "width": 1234} if trial.number else {"gate": False}


def test_a_network_names_its_own_idle_keys():
    assert load_run_config(Gated, {"network": {"width": 4}}).network.width == 4
    with pytest.raises(sns_fast.ConfigError, match=r"network\.width, since there is no gate"):
        load_run_config(Gated, {"network": {"gate": False, "width": 4}})


def test_a_study_shows_any_settings_and_its_best_has_no_idle_key(toy, tmp_path):
    training = {"epochs": 1, "halve_after": 2, "batch_size": 512, "validation_examples": 8}
    config = {"network": {"width": 4}, "training": training}
    study = sns_models.tune(Gated, toy, tmp_path, config=config, trials=2)
    assert load_run_config(Gated, study.best_config).network.width == 8
    (table,) = study.tables()
    assert sorted(row[3:5] for row in table.cells()) == [["False", ""], ["False", "1234"]]


def test_an_option_that_does_not_apply_is_refused(run, tmp_path):
    recording = sns_fast.Recording(*home([], seconds=1), 8000)
    for option in ({"timezone": "UTC"}, {"current_scale": 2}, {"rate": 4000}):
        with pytest.raises(sns_models.RunError, match=f"{next(iter(option))} .*does not apply"):
            sns_models.predict(run, recording, **option)
    with pytest.raises(sns_models.RunError, match="method does not apply"):
        sns_models.evaluate(run, method="mp")
    with pytest.raises(sns_models.RunError, match="no validation split"):
        sns_models.evaluate(run, tmp_path, split="validation")
