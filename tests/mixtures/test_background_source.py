"""A data set that serves as a source keeps its unlabelled loads unlabelled."""

import pytest

import sns_fast
from tests.support.signals import SMALL, files_of, recordings


@pytest.fixture(scope="module")
def first(tmp_path_factory, library):
    path = tmp_path_factory.mktemp("background") / "first"
    mix = SMALL["mix"] | {"labels": library.labels[:2]}
    sns_fast.generate(path, library, config=SMALL | {"mix": mix})
    return path


@pytest.mark.parametrize("way", ["path", "open_library", "normalize", "stored library"])
def test_the_background_stays_background(first, library, tmp_path, way):
    source = first
    if way == "open_library":
        source = sns_fast.open_library(first)
    elif way == "normalize":
        source = sns_fast.normalize(first)
    elif way == "stored library":
        sns_fast.normalize(first, source := tmp_path / "library")
    sns_fast.generate(tmp_path / "second", source, config=SMALL)
    second = sns_fast.open_dataset(tmp_path / "second")
    assert second.labels == library.labels[:2]
    assert list(second.library.background) == library.labels[2:] != []
    assert files_of(tmp_path / "second") == files_of(first)


def test_the_config_may_still_label_it_or_drop_it(first, library):
    labelled = sns_fast.plan(first, config={"mix": {"labels": library.labels[1:]}})
    assert labelled.labels == library.labels[1:]
    dropped = sns_fast.plan(first, config={"mix": {"background": 0}})
    assert dropped.library.labels == library.labels[:2]


def test_another_source_adds_its_labels_unless_they_are_that_background(first, library):
    joined = sns_fast.plan([first, *recordings({"zither": 6})])
    assert joined.labels == [*library.labels[:2], "zither"]
    with pytest.raises(sns_fast.ConfigError, match=f"{library.labels[2]} is unlabelled background"):
        sns_fast.plan([first, library])
