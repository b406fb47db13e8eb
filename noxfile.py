"""`nox` runs lint, types and tests in one environment; `nox -s benchmarks` measures speed."""

import nox

nox.options.sessions = ["check"]
nox.options.reuse_existing_virtualenvs = True

STEPS = {
    "lint": [("ruff", "check", "."), ("ruff", "format", "--check", ".")],
    "types": [("mypy",)],
    "tests": [("pytest", "-n", "auto")],
}


def run(session, *steps):
    session.install("-e", ".[dev]")
    for step in steps:
        for command in STEPS[step]:
            session.run(*command, *(session.posargs if step == "tests" else ()))


@nox.session
def check(session):
    """Everything that CI runs."""
    run(session, *STEPS)


@nox.session
def lint(session):
    """ruff, on all code."""
    run(session, "lint")


@nox.session
def types(session):
    """mypy, on the source."""
    run(session, "types")


@nox.session
def tests(session):
    """pytest; arguments after `--` go to it."""
    run(session, "tests")


@nox.session
def benchmarks(session):
    """The figures of docs/benchmarks.md; name some after `--` to run only those."""
    session.install("-e", ".[dev]")
    session.run("python", "-m", "benchmarks", *session.posargs)
