"""The manual's commands and examples run, and what it lists is what there is."""

import re
import tomllib
from pathlib import Path

import click
import pytest

import sns_fast
import sns_models
from sns_fast.power.config import ImportConfig
from sns_fast.settings.config import load_config
from sns_fast.toolkit import load_settings
from sns_models.config import load_run_config
from tests.support.manual import (
    GUIDES,
    PAGES,
    ROOT,
    blocks,
    brief,
    commands,
    inputs,
    needs_a_network,
)
from tests.support.stand_ins import StandIns
from tests.support.tutorials import PROGRAMS


@pytest.fixture(scope="module")
def belongings(tmp_path_factory, library):
    """The stand-ins, but with a small `demo.zarr`, on which the pages' commands are quick."""
    files = StandIns(tmp_path_factory.mktemp("belongings"))
    sns_fast.generate(files.folder / "demo.zarr", library, examples=200)
    return files


@pytest.mark.parametrize("page", [page for page in GUIDES if commands(page)])
def test_the_commands_run(page, belongings, cli, tmp_path):
    for name in inputs(page):
        if name in belongings:
            (tmp_path / name).symlink_to(belongings[name])
    for command in commands(page):
        program, *arguments = brief(command, tmp_path)
        if needs_a_network(command):
            # Their own tests run these, against servers on loopback.
            parsed = PROGRAMS[program].commands[arguments[0]].make_context("", arguments[1:])
            assert arguments[1] in parsed.params.values()
        else:
            assert cli(*arguments, command=PROGRAMS[program])


@pytest.mark.parametrize(
    "page", [page for page in GUIDES if blocks(page, "python") and page != "docs/clusters.md"]
)
def test_the_python_examples_run(page, library, tmp_path, monkeypatch):
    """That of the clusters page needs a GPU."""
    monkeypatch.chdir(tmp_path)
    examples = blocks(page, "python")
    if "generate(" not in examples[0]:
        sns_fast.generate("demo.zarr", examples=100, config={"simulator": {"devices": 3}})
    for example in examples:
        exec(example, {})


def test_the_documented_defaults_are_the_defaults():
    def documented(page):
        return [tomllib.loads(block) for block in blocks(f"docs/{page}.md", "toml")]

    (generating,), (training,) = documented("generating"), documented("training")
    (importing,), (power,) = documented("power"), documented("power-models")
    assert load_config(generating).model_dump() == load_config().model_dump()
    assert load_settings(ImportConfig, importing) == load_settings(ImportConfig)
    for model, config in (("cold", training), ("conv", power)):
        assert load_run_config(model, config).model_dump() == load_run_config(model).model_dump()
    assert load_config(documented("clusters")[0]).cluster.jobs == 16


@pytest.mark.parametrize(("name", "labels"), [("5-labels", 5), ("11-nearest-labels", 11)])
def test_the_small_experiments_can_be_planned(real_library, name, labels):
    assert len(sns_fast.plan(real_library, config=ROOT / f"configs/{name}.toml").labels) == labels


@pytest.mark.parametrize("package", [sns_fast, sns_fast.toolkit, sns_models])
def test_the_public_names_are_those_listed(package):
    page = (ROOT / "docs/api.md").read_text("utf-8")
    section = page.split(f"## `{package.__name__}`\n")[1].split("\n## ")[0]
    rows = [line.split("|")[2] for line in section.splitlines() if line.startswith("|")]
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == set(package.__all__) - {"toolkit"}
    assert all(getattr(package, name) for name in package.__all__)


def test_every_option_that_the_manual_names_exists():
    def options(command):
        yield from (name for parameter in command.params for name in parameter.opts)
        for part in command.commands.values() if isinstance(command, click.Group) else ():
            yield from options(part)

    known = {
        "--help",
        *re.findall(
            r'"(--[a-z-]+)"', "".join(map(Path.read_text, ROOT.glob("benchmarks/**/*.py")))
        ),
        *(name for program in PROGRAMS.values() for name in options(program)),
    }
    text = "".join((ROOT / page).read_text("utf-8") for page in PAGES)
    named = set(re.findall(r"(?<![-\w])--[a-z]+(?:-[a-z]+)*\b(?!--)", text))
    assert "--source" in named
    assert named <= known


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", (ROOT / page).read_text("utf-8"), flags=re.DOTALL)
    for target in re.findall(r"]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = target.partition("#")
        path = (ROOT / page).parent / name if name else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
