"""What is selected by default, by --all and by a suite's name, and the page that lists every bug."""

import json
from pathlib import Path

import pytest

from tests.command import lastrites

PAGE = Path(__file__).parents[1] / "docs" / "catalogue.md"


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    return json.loads(lastrites(tmp_path_factory.mktemp("list"), "list", "--json").output)


def collected(folder, *args):
    return [
        line
        for line in lastrites(folder, "run", "--collect-only", "-q", *args).output.splitlines()
        if "::" in line
    ]


def test_default_run_needs_neither_the_full_cluster_nor_another_build(listed, tmp_path):
    usual = [each for each in listed if not each["slow"] and not each["extended"]]
    assert len(collected(tmp_path)) == len(usual) == 35
    assert {need for each in usual for need in each["needs"]} == {
        "a build of cloud-provider",
        "a build of cluster-api",
        "2 clusters",
    }


def test_all_runs_everything_and_a_suites_name_runs_that_suite(listed, tmp_path):
    everything = collected(tmp_path, "--all")
    assert len(everything) == len(listed)
    assert collected(tmp_path, "cluster-api") == [each for each in everything if "/cluster_api/" in each]


def test_scenario_outside_the_default_run_can_be_chosen_by_name(tmp_path):
    assert len(collected(tmp_path, "-k", "slow_delete_does_not_revive")) == 1


def test_every_bug_has_its_symptom_in_plain_words(listed):
    described = {each["bug"]["url"]: False for each in listed if each["bug"]}
    described |= {it["url"]: True for each in listed if (it := each["bug"]) and it["symptom"]}
    assert [url for url, has_words in described.items() if not has_words] == []


def test_page_is_up_to_date(tmp_path):
    assert lastrites(tmp_path, "list", "--markdown").output == PAGE.read_text()
