"""Secrets stay out of the evidence in whatever form they come, and a long log stays out of memory."""

import base64
import json
import tracemalloc
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lastrites.history import logs
from lastrites.history.entries import Log
from lastrites.history.history import History
from lastrites.history.redaction import MASK, Redactor
from lastrites.kube.kinds import SECRET
from lastrites.results.result import Result
from lastrites.results.timeline.saving import save_evidence
from lastrites.subject import Identity

ENCODINGS = [
    str,
    repr,
    json.dumps,
    quote,
    lambda text: repr(text.encode()),
    lambda text: json.dumps(text, ensure_ascii=False).replace("&", "\\u0026"),
    lambda text: json.dumps(json.dumps({"key": text})),
]


@given(st.text("\"'\\&é/ %\t😀", max_size=4), st.sampled_from(ENCODINGS))
def test_a_secrets_value_is_hidden_however_it_is_escaped(awkward, encode):
    value, redactor = f"left{awkward}right", Redactor()
    redactor.learn(SECRET.manifest("key", data={"key": base64.b64encode(value.encode()).decode()}))
    said = redactor.text(f"got {encode(value)} today")
    assert said.startswith("got ")
    assert "left" not in said


def test_a_user_name_that_is_a_plain_word_stays_legible_unless_it_is_the_password_too():
    redactor = Redactor()
    redactor.learn(SECRET.manifest("a", stringData={"username": "postgres", "user": "AKIAMADEUP"}))
    assert redactor.text("postgresql AKIAMADEUP") == f"postgresql {MASK}"
    redactor.learn(SECRET.manifest("b", stringData={"password": "postgres"}))
    assert redactor.text("postgres") == MASK


@pytest.mark.parametrize(("key", "shown"), [("username", "shop-7-admin"), ("password", MASK)])
def test_a_secret_that_is_named_after_its_user_keeps_its_name(key, shown):
    redactor = Redactor()
    redactor.learn(SECRET.manifest("shop-7-admin", stringData={key: "shop-7-admin"}))
    assert redactor.text("Secret shop-7-admin") == f"Secret {shown}"


def test_a_binding_secrets_type_and_address_stay_legible():
    redactor, address = Redactor(), "broker.shop.svc"
    binding = {"type": "rabbitmq", "host": address, "uri": f"amqp://me:hunter2@{address}"}
    redactor.learn(SECRET.manifest("a", stringData=binding))
    assert redactor.text(f"rabbitmq {address} hunter2") == f"rabbitmq {address} {MASK}"


def test_what_is_named_as_a_secret_is_hidden_and_what_refers_to_one_is_not():
    redactor = Redactor()
    redactor.learn_command(
        ["--db-password=first1", "--token", "second2", "--token-file=/run/token"],
        {"API_TOKEN": "third33", "DATABASE": "postgres://me:fourth4@db/x", "REGION": "europe"},
    )
    spec = {"adminPassword": "fifth55", "secretName": "my-credentials"}
    redactor.learn({"kind": "Widget", "spec": spec})
    assert redactor.text("first1 second2 third33 fourth4 fifth55").split() == [MASK] * 5
    assert redactor.text("/run/token europe my-credentials") == "/run/token europe my-credentials"


@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        (["--password=abc", "-v=2"], [f"--password={MASK}", "-v=2"]),
        (["--api-key", "abc", "--use-token", "--v=2"], ["--api-key", MASK, "--use-token", "--v=2"]),
    ],
)
def test_even_a_short_value_is_hidden_beside_its_flag(flags, shown):
    assert Redactor().words(flags) == shown


def test_a_long_log_is_saved_whole_and_can_be_searched_but_is_not_kept_in_memory(tmp_path):
    history, redactor, lines = History(), Redactor(), 4000
    redactor.hide_value("hunter2hunter2")
    tracemalloc.start()
    for number in range(lines):
        history.record(Log("talker", f"line {number}: hunter2hunter2 " + "x" * 10_000))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < lines * 10_000 / 4

    for _ in range(2):
        history.keep_logged("talker", lambda line: line.startswith(("line 3999:", "the end")), 2)
    history.record(Log("talker", "the end"))
    assert [each.text[:10] for each in history.entries[-2:]] == ["line 3999:", "the end"]
    assert sum(each.text.startswith("line 3999:") for each in history.entries) == 1

    save_evidence(tmp_path, history, redactor, [])
    history.logs.close()
    with (tmp_path / "talker.log").open() as log:
        beginnings = [line.partition(" x")[0].strip() for line in log]
    assert beginnings == [*(f"line {number}: {MASK}" for number in range(lines)), "the end"]


def test_a_log_past_the_limit_is_cut_and_says_so_but_can_still_be_waited_for(monkeypatch):
    monkeypatch.setattr(logs, "LARGEST_LOG_MIB", 9)
    history, saved = History(), []
    history.keep_logged("talker", lambda line: line == "the end", 1)
    for line in [*["x" * 2**20] * 12, "the end"]:
        history.record(Log("talker", line))
    history.logs.replay("talker", saved.append)
    history.logs.close()
    assert saved[9:] == ["lastrites: talker's log passed the limit of 9 MiB: 4 lines were dropped"]
    assert history.entries[-1].text == "the end"


def test_a_secret_that_follows_its_flag_stays_out_of_the_result():
    subject, flags = Identity("it", None, "custom"), ["--api-token", "hunter2", "-v", "4"]
    result = Result.begin({"scenario": "a"}, subject, flags, backend="embedded", kubernetes="1.34.3")
    assert result.subject.flags == ["--api-token", MASK, "-v", "4"]
