"""report.html of a real run, in headless Chromium."""

import base64
import shutil

import pytest
from playwright.sync_api import expect

from tests.chromium import browser as browser
from tests.command import lastrites

RACE = "node_update_during_deletion_does_not_revive_the_service"
MARKUP = "<img src=x onerror=alert(1)>"
SECRETS = ["correct-horse-battery", "preset-credential-4711", "abcdefgh.12345678"]
HOSTILE = f"""
import base64

from fakes.presets import PRESET
from lastrites import Controller, Kind, eventually, never
from lastrites.kube.kinds import SECRET
from lastrites.deploy.program import LocalProgram
from lastrites.subject import Program

ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", namespaced=False)
MARKUP, (PASSWORD, CREDENTIAL, TOKEN) = {MARKUP!r}, {SECRETS!r}


def test_hostile(presets, cluster, step, lastrites_run):
    with step("a step " + MARKUP):
        secret = cluster.create(SECRET.manifest("login", stringData={{"password": "at first"}}))
        secret.patch({{"data": {{"password": base64.b64encode(PASSWORD.encode()).decode()}}}})
        account = {{"aws": {{"secretAccessKey": CREDENTIAL}}}}
        cluster.create(PRESET.manifest(cluster.unique("aws"), spec=account))
        role = cluster.create(ROLE.manifest("a name " + MARKUP))
        role.annotate("note", "a note " + MARKUP + PASSWORD)
        line = f"a line {{MARKUP}} {{PASSWORD}} {{CREDENTIAL}} Bearer {{TOKEN}}"
        command = ["sh", "-c", 'echo "$0"; exec sleep 600', line]
        program = Program("talker", command, ready=lambda: True)
        runner = LocalProgram(program, lastrites_run.build, lastrites_run, {{"cluster": cluster.plane}})
        talker = Controller("talker", lastrites_run, runner)
        lastrites_run.lifetime.callback(talker.kill)
        talker.start()
        eventually(talker.logged("a line"))
        never(talker.logged("a line"))
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "test_hostile.py").write_text(HOSTILE)
    ran = lastrites(
        folder, "run", "suites/cloud_provider", "test_hostile.py", "-k", f"{RACE} or test_hostile"
    )
    assert ran.verdicts == {RACE: "reproduced", "hostile": "fail"}
    return ran


@pytest.fixture
def page(browser, ran, tmp_path):
    """The file on its own, away from its evidence. It may ask for nothing else."""
    address = shutil.copy(ran.folder / "results" / "report.html", tmp_path)
    page, asked = browser.new_page(viewport={"width": 1400, "height": 900}), set()
    page.on("request", lambda request: asked.add(request.url.partition("#")[0]))
    page.goto(f"file://{address}")
    yield page
    page.close()
    assert asked == {f"file://{address}"}


def opened(page, name):
    page.get_by_role("link", name=name).click()
    return page.locator(".detail:visible")


def test_the_keyboard_goes_to_a_timeline_and_back(page):
    cell = page.get_by_role("link", name=f"reproduced: {RACE}")
    expect(cell).to_have_text("● reproduced")
    expect(page.locator(".detail:visible")).to_have_count(0)
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):  # past the failure, the filter and the report
        page.keyboard.press(key)
    expect(page.locator(".detail:visible")).to_contain_text(RACE)
    routine = page.locator("tr.minor:visible")
    expect(routine).to_have_count(0)
    for key in ("Tab", "Tab", "Tab", "Tab", "Space"):
        page.keyboard.press(key)
    expect(routine.filter(has_text="event EnsuredLoadBalancer")).to_have_count(1)
    for key in ("Shift+Tab", "Shift+Tab", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(cell).to_be_focused()


def test_failures_come_first_and_the_grid_can_be_narrowed_to_them(page):
    expect(page.locator("h2").first).to_have_text("Failures")
    expect(page.locator(".first li")).to_contain_text(["hostile"])
    page.get_by_label("Show only failures and changes (1 of 2 scenarios)").check()
    expect(page.locator(".grid:visible .verdict:visible")).to_have_text(["✗ fail"])


def test_the_timeline_shows_the_race(page):
    detail = opened(page, f"reproduced: {RACE}")
    lanes = detail.locator(".lane > .row:first-child > b").all_inner_texts()
    assert lanes[:3] == ["scenario", "Node (140 of them)", "Service web"]
    assert "canary" not in detail.text_content()

    def span(name, part):
        box = detail.locator(".row", has_text=name).locator(part).first.bounding_box()
        return round(box["x"]), round(box["x"] + box["width"])

    terminating = span("Service web", ".terminating")
    deletion, update = span("EnsureLoadBalancerDeleted", ".held"), span("call UpdateLoadBalancer", ".held")
    finalizer = span("finalizer service.kubernetes.io/load-balancer-cleanup", ".bar")
    refusal = span("patch of status refused (422)", ".witness")
    assert deletion[0] < update[0] < deletion[1] < finalizer[1] < update[1] < refusal[0]
    assert terminating[0] < update[0] < refusal[1] < terminating[1]


def test_the_table_says_who_did_what(page):
    rows = opened(page, f"reproduced: {RACE}").locator(".story tr:visible").all_inner_texts()
    told = "\n".join(" ".join(row.split()) for row in rows)
    for words in (
        "scenario Node \N{MULTIPLICATION SIGN} 138 created",
        "cloud-provider Service web finalizer added: service.kubernetes.io/load-balancer-cleanup",
        "scenario Service web terminating: deletionTimestamp 20",
        "cloud Service web GetLoadBalancer failed",
        "cloud-provider Service web symptom patch of status refused (422)",
        "failed to add load balancer cleanup finalizer",
    ):
        assert words in told


def test_markup_stays_text(page):
    detail = opened(page, "fail: hostile")
    for source in ("step", "name", "note", "line"):
        expect(detail.locator(".story")).to_contain_text(f"a {source} {MARKUP}")
    expect(page.locator("img, script")).to_have_count(0)
    expect(detail).to_contain_text("(model)")


def test_no_credential_is_in_any_output(ran):
    files = [each for each in (ran.folder / "results").rglob("*") if each.is_file()]
    assert {"report.html", "summary.md", "junit.xml", "talker.log"} <= {each.name for each in files}
    written = ran.output + "".join(each.read_text() for each in files)
    assert "[redacted] [redacted] Bearer [redacted]" in written
    for secret in [*SECRETS, base64.b64encode(SECRETS[0].encode()).decode(), "PRIVATE KEY"]:
        assert secret not in written


def luminance(colour):
    parts = [int(each) / 255 for each in colour.removeprefix("rgb(").removesuffix(")").split(",")]
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in parts]
    return sum(each * weight for each, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast(page, scheme):
    page.emulate_media(color_scheme=scheme)
    pairs = page.evaluate(
        """[...document.querySelectorAll("body, body *")].filter(it => it.textContent.trim()).map(it => {
            let back = it;
            while (getComputedStyle(back).backgroundColor == "rgba(0, 0, 0, 0)") back = back.parentElement;
            return [getComputedStyle(it).color, getComputedStyle(back).backgroundColor];
        })"""
    )
    assert (luminance(pairs[0][1]) > 0.5) == (scheme == "light")
    for pair in set(map(tuple, pairs)):
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
