"""The proxy signs in as an administrator, and still grants no more than the API server would."""

import pytest

from lastrites import Kind, timeouts
from lastrites.history.entries import Write
from lastrites.kube.kinds import CONFIG_MAP, SECRET, SERVICE_ACCOUNT
from lastrites.proxy.callers import Caller, service_account_user
from tests.wire import PROTOBUF, Client, protobuf

RBAC = "rbac.authorization.k8s.io"
ROLE = Kind(f"{RBAC}/v1", "ClusterRole", "clusterroles", namespaced=False)
BINDING = Kind(f"{RBAC}/v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


@pytest.fixture
def account(sandbox):
    """A client with the token of a ServiceAccount that has no rights."""
    sandbox.create(SERVICE_ACCOUNT.manifest("manager"))
    issued = sandbox.api.request("POST", SERVICE_ACCOUNT.path(sandbox.namespace, "manager", "token"), {})
    caller = Caller("subject", service_account_user(sandbox.namespace, "manager"))
    return Client(sandbox.plane.proxy, sandbox.plane.proxy.admit(caller, issued["status"]["token"]))


def both(sandbox, client):
    """The same credentials through the proxy, and straight to the API server."""
    direct = Client(sandbox.plane.proxy, client.token)
    direct.url = sandbox.plane.api.connection.server
    return client, direct


def test_impersonation_needs_the_right_to_each_part_of_the_identity(sandbox, account):
    name = sandbox.unique("impersonator")
    rules = [
        {"apiGroups": [""], "resources": ["users", "groups", "serviceaccounts"], "resourceNames": ["guest"]},
        {"apiGroups": ["authentication.k8s.io"], "resources": ["userextras/team"]},
    ]
    sandbox.create(ROLE.manifest(name, rules=[each | {"verbs": ["impersonate"]} for each in rules]))
    group = {"apiGroup": RBAC, "kind": "Group", "name": f"system:serviceaccounts:{sandbox.namespace}"}
    role = {"apiGroup": RBAC, "kind": ROLE.name, "name": name}
    sandbox.create(BINDING.manifest(name, roleRef=role, subjects=[group]))
    proxied, direct = both(sandbox, account)
    guest = {"Impersonate_User": "guest"}
    timeouts.poll(lambda: direct.ask("POST", WHO_AM_I, {}, **guest)[0] == 201, 30, lambda: "no rights yet")
    for headers, allowed in (
        (guest, True),
        (guest | {"Impersonate_Group": "guest", "Impersonate_Extra_Team": "a"}, True),
        ({"Impersonate_User": service_account_user("default", "guest")}, True),
        ({"Impersonate_User": service_account_user("kube-system", "default")}, False),
        ({"impersonate_user": "lastrites"}, False),
        (guest | {"Impersonate_Group": "system:masters"}, False),
        (guest | {"Impersonate_Uid": "1"}, False),
        (guest | {"Impersonate_Extra_Scopes": "all"}, False),
        ({"Impersonate_Group": "system:masters"}, False),
        ({"Impersonate_Group": "guest"}, False),
    ):
        (code, said), (true_code, truth) = (
            it.ask("POST", WHO_AM_I, {}, **headers) for it in (proxied, direct)
        )
        assert (code == 201, true_code == 201) == (allowed, allowed), headers
        assert not allowed or said["status"] == truth["status"]


def test_empty_impersonation_is_no_way_to_be_the_administrator(sandbox, account):
    for client in both(sandbox, account):
        assert client.ask("GET", SECRET.path(), Impersonate_User="")[0] == 403


def test_token_of_a_deleted_account_is_refused(sandbox, account):
    proxy = sandbox.plane.proxy
    issued = sandbox.api.request("POST", SERVICE_ACCOUNT.path(sandbox.namespace, "manager", "token"), {})
    caller = Caller("subject", service_account_user(sandbox.namespace, "manager"))
    unused = Client(proxy, proxy.admit(caller, issued["status"]["token"]))  # so that no cache remembers it
    assert account.ask("GET", "/api")[0] == 200
    sandbox.api.delete(SERVICE_ACCOUNT, "manager", sandbox.namespace)
    sandbox.create(SERVICE_ACCOUNT.manifest("manager"))
    assert [each.ask("GET", "/api")[0] for each in both(sandbox, unused)] == [401, 401]


@pytest.mark.long
def test_token_that_is_in_use_stops_working_too(sandbox, account):
    assert account.ask("GET", "/api")[0] == 200
    sandbox.api.delete(SERVICE_ACCOUNT, "manager", sandbox.namespace)
    timeouts.poll(lambda: account.ask("GET", "/api")[0] == 401, 30, lambda: "it is still honoured")


@pytest.mark.parametrize(("scheme", "code"), [("bearer", 200), ("BEARER", 200), ("Basic", 401)])
def test_scheme_may_have_any_case(sandbox, account, scheme, code):
    for client in both(sandbox, account):
        assert client.ask("GET", "/api", Authorization=f"{scheme} {client.token}")[0] == code


@pytest.mark.parametrize(
    ("query", "body", "content_type", "is_dry"),
    [
        ("", {"dryRun": ["All"]}, None, True),
        ("", protobuf("DeleteOptions", b"\x2a\x03All"), PROTOBUF, True),
        ("?dryRun=All", None, None, True),
        ("?dryRun=All", {}, None, False),
        ("", {"dryRun": []}, None, False),
        ("", protobuf("DeleteOptions", b"\x08\x00"), PROTOBUF, False),
    ],
)
def test_delete_is_recorded_exactly_when_it_is_no_dry_run(sandbox, query, body, content_type, is_dry):
    sandbox.create(CONFIG_MAP.manifest("it"))
    url = CONFIG_MAP.path(sandbox.namespace, "it") + query
    assert Client(sandbox.plane.proxy).ask("DELETE", url, body, content_type)[0] == 200
    recorded = [each for each in sandbox.history.entries if isinstance(each, Write) and each.verb == "delete"]
    assert (bool(sandbox.api.get(CONFIG_MAP, "it", sandbox.namespace)), not recorded) == (is_dry, is_dry)
