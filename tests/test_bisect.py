"""`lastrites bisect`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lastrites.matrix.bisection import Bisection
from tests.command import executable, lastrites

RELEASES = [f"v0.{minor}.{patch}" for minor in range(30, 38) for patch in range(12)]
POLICY = "network_policy_outlives_the_pods_it_covers"

# Stands for a release that cannot be run, in the cell's own process.
BREAKS_1_33 = """
import os

def pytest_configure(config):
    if (config.option.kubernetes or "").startswith("1.33"):
        os._exit(7)
"""


def search(edge, broken=(), cached=()):
    probes = []

    def has_changed(release):
        probes.append(release)
        return None if release in broken else RELEASES.index(release) >= RELEASES.index(edge)

    found = Bisection(RELEASES, cached)
    return found.run(has_changed), found.skipped, probes


some = st.sets(st.sampled_from(RELEASES[1:-1]))


@given(st.sampled_from(RELEASES[1:]), some, some)
def test_the_edge_is_narrowed_until_only_skipped_releases_are_in_doubt(edge, broken, cached):
    window, skipped, probes = search(edge, broken, cached)
    assert edge in window[1:]
    assert set(window[1:-1]) <= set(skipped) <= broken
    assert not {window[0], window[-1]} & broken
    assert len(probes) == len(set(probes))


def test_a_change_at_the_start_of_a_series_takes_few_builds_and_fewer_with_a_cache():
    assert search("v0.34.0")[2] == ["v0.34.0", "v0.32.0", "v0.33.0", "v0.33.11"]
    assert search("v0.34.0", cached={"v0.33.11", "v0.34.0"})[2] == ["v0.33.11", "v0.34.0"]


@pytest.mark.long
def test_it_names_what_it_skipped_and_then_finds_the_release_that_fixed_a_real_bug(tmp_path, monkeypatch):
    # A Go proxy that adds nothing to conda-forge's releases, as any other would take minutes to build.
    executable(tmp_path / "go", '[ "$1" = version ] && echo go version go9.0.0 || echo v1.34.3')
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    (tmp_path / "breaks.py").write_text(BREAKS_1_33)
    args = ["bisect", POLICY, "v1.34", "1.32.3"]
    unsure = lastrites(tmp_path, *args, "-p", "breaks", PYTHONPATH=str(tmp_path))
    assert "The outcome changes at one of 1.33." in unsure.output
    assert re.search(r"Skipped 1\.33\.\d+: the run ended with exit code 7", unsure.output)

    ran = lastrites(tmp_path, *args)
    assert ran.code == 0
    assert "1.32.3: the bug's symptom (kept from an earlier run)" in ran.output
    # conda-forge lists some patches that it cannot install, so the answer may still be "one of".
    assert re.search(r"gives the bug's symptom, and 1\.33\.\d+ gives the right end state", ran.output)
    assert "exit code 7" not in ran.output


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["network_policy", "1.32", "1.34"], f"Did you mean {POLICY}?"),
        (["preset_is_mirrored_to_every_seed", "2.26.0", "2.27.0"], "presets has no releases"),
        (["revived_service_leaks_nothing", "0.36.3", "0.99.0"], "cloud-provider has no release v0.99.0"),
    ],
)
def test_bad_input_is_named_before_anything_runs(tmp_path, args, complaint):
    ran = lastrites(tmp_path, "bisect", *args)
    assert (ran.code, list(tmp_path.iterdir())) == (4, [])
    assert complaint in ran.output
