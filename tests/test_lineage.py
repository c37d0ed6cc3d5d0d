"""What a later sample shows to be shared, whatever hashes the two samples get."""

import random

import pytest

from lastrites.contract.lineage import Lineage
from lastrites.history.entries import Key, Write
from lastrites.history.history import History

HEX, GENERATED = "0123456789abcdef", "bcdfghjklmnpqrstvwxz2456789"


def found_shared(first, second):
    """The names that count as shared, after the operator has created these for two samples in turn."""
    history = History()
    lineage = Lineage(history, {"operator"})
    for sample, names in (("sample", first), ("twin", second)):
        since = history.now
        lineage.expect(Key("cluster", "example.com", "Queue", "", sample), [])
        for name in names:
            history.record(
                Write("cluster", "operator", "POST", "create", "v1", "secrets", name=name, code=201)
            )
    lineage.compare(lineage.dependents("sample"), "twin", since)
    return [each.name for each in lineage.shared]


@pytest.mark.parametrize(
    ("shared", "prefix", "alphabet", "length"),
    [
        ("for-everyone", "", HEX, 12),
        ("for-everyone", "", GENERATED, 12),
        ("defaultcache", "", HEX, 12),
        ("key-default", "key-", HEX, 7),
        ("tls-certs", "key-", GENERATED, 5),
    ],
)
def test_a_hash_is_paired_with_a_hash_and_not_with_a_name_of_its_length(shared, prefix, alphabet, length):
    chance = random.Random(0)
    for _ in range(200):
        one, other = (prefix + "".join(chance.choices(alphabet, k=length)) for _ in range(2))
        assert found_shared([shared, one], [other]) == [shared], (one, other)
        assert found_shared([one, shared], [other]) == [shared], (one, other)
