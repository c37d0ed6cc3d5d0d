"""The results folder: nothing of the user's is lost, and nothing stale is left."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lastrites.cli import main
from lastrites.results.evidence import distinct_name
from lastrites.results.folder import claimed
from tests.command import pytest_in
from tests.test_report import row, save
from tests.without_cluster import project

GREEN = "def test_green(red): pass\ndef test_plain(): pass\n"
FILES = ["results.json", "summary.md", "report.html", "junit.xml"]


@pytest.mark.parametrize("name", FILES)
def test_a_users_own_file_is_never_replaced(tmp_path, capsys, name):
    (tmp_path / name).write_text('{"mine": true}')
    assert main(["report", str(save(tmp_path / "a", row("pass"))), f"--results={tmp_path}"]) == 4
    assert "not written by lastrites" in capsys.readouterr().err
    assert [each.read_text() for each in tmp_path.iterdir() if each.is_file()] == ['{"mine": true}']


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_run_refuses_a_folder_with_such_a_file(tmp_path, workers):
    (project(tmp_path, GREEN) / "summary.md").write_text("mine")
    ran = pytest_in(tmp_path, "--results", ".", workers)
    assert (ran.code, ran.output.count("summary.md was not written by lastrites")) == (4, 1)
    assert (tmp_path / "summary.md").read_text() == "mine"
    assert "Traceback" not in ran.output


def test_two_runs_cannot_share_a_folder_but_plain_tests_need_none(tmp_path):
    with claimed(project(tmp_path, GREEN) / "results"):
        ran = pytest_in(tmp_path)
        assert (ran.code, "another run is writing to" in ran.output) == (4, True)
        assert pytest_in(tmp_path, "-k", "plain").code == 0
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("scenarios", "args"),
    [
        ("import no_such_module", []),
        ("import no_such_module", ["-n1"]),
        (GREEN, ["test_misspelt.py"]),
        ("def test_killed(red): os._exit(9)", []),
    ],
)
def test_a_run_without_verdicts_leaves_no_green_report(tmp_path, scenarios, args):
    assert main(["report", str(save(tmp_path / "results", row("pass")))]) == 0
    assert pytest_in(project(tmp_path, scenarios), *args).code != 0
    left = [each.read_text() for each in (tmp_path / "results").iterdir()]
    assert len(left) == (0 if "killed" in scenarios else len(FILES))
    assert all("error" in text and "it_goes" not in text for text in left)


def test_the_folder_may_exist_outside_the_project(tmp_path):
    for name in ("project", "results"):
        (tmp_path / name).mkdir()
    (project(tmp_path / "project", GREEN) / "pytest.ini").write_text("[pytest]\naddopts = -k green")
    ran = pytest_in(tmp_path / "project", "--results", "../results")
    assert (ran.code, "1 passed, 1 deselected" in ran.output) == (0, True)
    assert (tmp_path / "results" / "results.json").exists()


def test_another_projects_option_of_that_name_is_left_alone(tmp_path):
    option = "def pytest_addoption(parser): parser.addoption('--results', action='store_true')"
    (tmp_path / "conftest.py").write_text(option)
    (tmp_path / "test_it.py").write_text("def test_it(): pass")
    assert pytest_in(tmp_path, "--results", "test_it.py").code == 0


@given(st.lists(st.text("aA<>-.[/é", min_size=1, max_size=4), unique=True))
def test_each_scenario_has_an_evidence_folder_of_its_own(names):
    assert len({distinct_name(each).lower() for each in names} - {"", ".", ".."}) == len(names)
