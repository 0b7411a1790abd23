"""The API reference: its examples run, and it leaves out no public name or argument."""

import ast
import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

import graphward
from graphward.datasets.files import read_graph
from graphward.datasets.files.options import FileOptions
from graphward.datasets.grb import load_grb_cora
from graphward.datasets.loading import LoadOptions
from graphward.datasets.named import load_named
from graphward.datasets.synthetic import generate

PAGES = Path(__file__).parents[1] / "docs/reference/api"
CORA = ["graphs/cora.npz", "prognn/splits/cora_prognn_splits.json"]
DOWNLOADS = {
    "fetch": CORA,
    "Published": [*CORA, "prognn/meta/cora_meta_adj_0.05.npz"],
    "PublishedGuard": [*CORA, "guard/cora/SGAttack.pkl"],
    "PublishedNettack": [*CORA, "prognn/nettack/cora_nettack_adj_5.0.npz", "prognn/nettack/cora_nettacked_nodes.json"],
}


def listed():
    """Each class, function and member that the pages show, by its dotted name."""
    text = "".join(page.read_text() for page in sorted(PAGES.glob("*.md")))
    for name, members in re.findall(r"auto(?:class|function|exception):: (\S+)(?:\n +:members: (.*))?", text):
        yield name, (owner := resolve_name(name))
        yield from ((f"{name}.{member}", getattr(owner, member)) for member in members.replace(",", " ").split())


LISTED = dict(listed())
PACKAGES = [graphward, *(getattr(graphward, name) for name in graphward._PACKAGES)]
PUBLIC = {name: getattr(package, name) for package in PACKAGES for name in package.__all__}


@pytest.fixture(scope="module")
def given_names():
    """Those that the first page defines for all examples."""
    names = {}
    exec(re.search(r"```python\n(.*?)```", (PAGES / "index.md").read_text(), re.DOTALL)[1], names)
    return {name: names[name] for name in ("graphward", "data", "classifier")}


@pytest.mark.parametrize("name", [name for name, each in LISTED.items() if ">>>" in (each.__doc__ or "")])
def test_example_runs(name, given_names, real_data, request, tmp_path, monkeypatch):
    if "DeepRobust" in name:
        request.getfixturevalue("deeprobust")
    if files := DOWNLOADS.get(name.rpartition(".")[2]):
        real_data(*files)
    monkeypatch.chdir(tmp_path)
    names = given_names | {"data": given_names["data"].clone(), "__name__": "__main__"}
    example, report = doctest.DocTestParser().get_doctest(LISTED[name].__doc__, names, name, None, 0), []
    result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example, out=report.append)
    assert result.attempted and not result.failed, "".join(report)


def test_every_public_name_is_on_a_page():
    assert [name for name, each in PUBLIC.items() if each not in LISTED.values()] == []


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_a_type_checker_finds_an_import_for_every_public_name(package):
    imports = (node for node in ast.walk(ast.parse(inspect.getsource(package))) if isinstance(node, ast.ImportFrom))
    imported = {alias.name for node in imports for alias in node.names}
    assert {*package.__all__, *vars(package).get("_PACKAGES", ())} <= imported
    assert Path(graphward.__file__).with_name("py.typed").exists()


def test_load_declares_the_options_of_every_source():
    sources = (generate, load_named, load_grb_cora, read_graph, FileOptions)
    taken = {name for source in sources for name in inspect.signature(source).parameters}
    assert set(LoadOptions.__annotations__) == taken - {"name", "path", "root", "largest_component", "options"}


@pytest.mark.parametrize("name", ["synthetic", "cora", "grb_cora"])
def test_load_refuses_an_option_of_another_source(name):
    with pytest.raises(graphward.GraphwardError, match=f"A setting of {name} must be one of .* not 'directed'"):
        graphward.load(name, directed=True)


def described(owner):
    """The arguments that the entries of its own docstring name."""
    sections = re.findall(r"^(?:Args|Attributes):\n((?: +.*\n?)+)", inspect.cleandoc(owner.__doc__ or ""), re.MULTILINE)
    entries = re.findall(r"^ {4}(\w[\w, ]*):", "".join(sections), re.MULTILINE)
    return {name for entry in entries for name in entry.split(", ")}


def test_every_public_name_has_an_example():
    lacking = [name for name, each in PUBLIC.items() if ">>>" not in (each.__doc__ or "")]
    assert not lacking, ", ".join(lacking)


def test_every_argument_is_described_and_exists():
    faults = []
    for name, each in LISTED.items():
        if not inspect.getdoc(each):
            faults.append(f"{name} has no docstring")
        if not callable(each) or each is graphward.GraphwardError:
            continue
        taken = {key for key in inspect.signature(each).parameters if key != "self" and key[0] != "_"}
        if inspect.isclass(each):  # a base on the pages, or the package, may describe what several classes share
            sources = [base for base in each.__mro__ if base in LISTED.values()]
            known = set().union(*map(described, [*sources, import_module(".".join(name.split(".")[:2]))]))
        else:  # a short method may name its arguments in its sentence
            known = described(each) | set(re.findall(r"`(\w+)`", each.__doc__ or ""))
        faults += [f"{name} does not describe {key}" for key in sorted(taken - known)]
        faults += [f"{name} has no argument {key}" for key in sorted(described(each) - taken)]
    assert not faults, "\n".join(faults)
