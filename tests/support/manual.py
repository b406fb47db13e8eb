"""The manual's examples, as tests run them."""

import re
import shlex
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).parents[2]
GUIDES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
TUTORIALS = sorted(f"docs/tutorials/{page.name}" for page in ROOT.glob("docs/tutorials/*.md"))
PAGES = GUIDES + TUTORIALS
# Of two values for an option, a command takes the last.
_BRIEF = {
    "generate": ["--examples", "200"],
    "train": ["--steps", "2"],
    "sweep": ["--steps", "2"],
    "tune": ["--steps", "2", "--trials", "2"],
}


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def commands(page, programs=("sns-fast", "models")):
    """The commands of these programs on a page, in order, as lists of words."""
    lines = [line for block in blocks(page, "sh") for line in re.split(r"\n|&&", block)]
    words = [shlex.split(line, comments=True) for line in lines]
    return [command for command in words if command and command[0] in programs]


def inputs(page):
    """The words of a page's commands that may name a file which no command of it writes."""
    named, written = set(), set()
    for command in commands(page):
        for before, word in pairwise(command):
            if before in ("generate", "homes", "--out"):
                written.add(word)
            else:
                named.update(re.split(r"[:/,]", word))
    return named - written


def brief(command, folder):
    """The command with a budget of seconds. Its config, if it needs one, goes into `folder`."""
    if "--dry-run" in command:
        return command
    options = _BRIEF.get(command[1], [])
    if command[1] == "sweep" and "--folds" in command:
        options = [*options, "--folds", "2"]
    if command[1] in ("train", "sweep") and "--config" not in command:
        config = folder / "small-batches.toml"
        config.write_text("[training]\nbatch_size = 4\n")
        options = [*options, "--config", str(config)]
    return [*command, *options]


def needs_a_network(command):
    return any("://" in word or word in ("download", "--scheduler") for word in command)
