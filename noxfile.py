"""`nox` runs lint, docs, types and tests in one environment; `nox -l` lists the other sessions."""

from concurrent.futures import ThreadPoolExecutor

import nox

nox.options.sessions = ["check"]
nox.options.reuse_existing_virtualenvs = True

PYTHONS = ["python3.11", "python3.14"]  # the oldest, and the newest that h5py has wheels for
STEPS = {
    "lint": [("ruff", "check", "."), ("ruff", "format", "--check", "."), ("lint-imports",)],
    "docs": [("mkdocs", "build")],  # mkdocs.yml makes every warning an error
    "types": [("mypy",)],
    "tests": [("pytest", "-n", "auto", "--dist", "worksteal")],
}


def install(session):
    # Compiling every module of every package takes longer than compiling those that are used,
    # provided that Python may keep them. Containers often forbid that.
    session.env["PYTHONDONTWRITEBYTECODE"] = ""
    session.install("--no-compile", "-e", ".[dev]", "torch==2.13.0")


def run(session, *steps):
    install(session)
    run_steps(session, *steps)


def run_steps(session, *steps):
    for step in steps:
        for command in STEPS[step]:
            session.run(*command, *(session.posargs if step == "tests" else ()))


def compile_for_tests(session):
    """Compile the common kernels and the imported modules once, or each test process would."""
    session.run("python", "-m", "tests.compile_kernels", silent=True)
    session.run("pytest", "--collect-only", silent=True)


@nox.session
def check(session):
    """Everything that CI runs."""
    install(session)
    with ThreadPoolExecutor() as beside:  # these checks use only one core
        compiled = beside.submit(compile_for_tests, session)
        run_steps(session, "lint", "docs", "types")
    compiled.result()
    run_steps(session, "tests")


@nox.session
def lint(session):
    """ruff on all code, and import-linter on the layers."""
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
def docs(session):
    """The manual as a site, in build/site. It needs no torch."""
    session.install("--no-compile", "-e", ".[docs]")
    session.run(*STEPS["docs"][0])


@nox.session
def pictures(session):
    """Do the tutorials, or those named after `--`, and write their pictures again."""
    install(session)
    session.run("python", "-m", "tests.pictures", *session.posargs)


@nox.session
def installs(session):
    """The quick starts from the wheel and from git, on the Pythons named after `--`."""
    session.install("build")
    session.run("python", "-m", "tests.installs", *(session.posargs or PYTHONS))


@nox.session
def gpu(session):
    """All GPU tests and benchmarks, on a real GPU: `nox -s gpu -- cuda13` for CUDA 13."""
    session.install("-e", f".[dev,{''.join(session.posargs) or 'cuda12'}]")
    session.run("python", "-c", "from sns_fast.kernels.cuda import require_gpu; require_gpu()")
    session.run("pytest", "tests/gpu")
    session.run("python", "-m", "benchmarks", "gpu")


@nox.session
def benchmarks(session):
    """The figures of docs/benchmarks.md; name some after `--` to run only those."""
    install(session)
    session.run("python", "-m", "benchmarks", *session.posargs)
