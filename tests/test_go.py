"""A module that needs a newer Go gets one."""

import zipfile

import pytest

from lastrites.host import go
from tests.command import execute


def test_download_asks_for_the_go_that_the_module_needs(tmp_path, monkeypatch):
    served, definition = tmp_path / "example.com" / "new" / "@v", "module example.com/new\n\ngo 1.999.0\n"
    served.mkdir(parents=True)
    (served / "list").write_text("v1.0.0\n")
    (served / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (served / "v1.0.0.mod").write_text(definition)
    with zipfile.ZipFile(served / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.com/new@v1.0.0/go.mod", definition)
    present = go.toolchain()
    for name, value in {
        "GOPROXY": tmp_path.as_uri(),
        "GOSUMDB": "off",
        "GOTOOLCHAIN": "local",
        "GOFLAGS": "-modcacherw",
        "GOMODCACHE": str(tmp_path / "cache"),
    }.items():
        monkeypatch.setenv(name, value)

    def toolchain(minimum=None):
        if minimum:
            raise LookupError(minimum)
        return present

    monkeypatch.setattr(go, "toolchain", toolchain)
    with pytest.raises(LookupError, match=r"1\.999\.0"):
        go.download("example.com/new", "v1.0.0")


def test_a_folder_is_built_with_its_workspace(tmp_path, monkeypatch):
    for name in ("GOWORK", "GOFLAGS"):
        monkeypatch.delenv(name, raising=False)
    for name, text in {
        "go.work": "go 1.22\nuse ./manager\nuse ./api\n",
        "api/go.mod": "module example.com/api\ngo 1.22\n",
        "api/api.go": 'package api\nconst Age = "unpublished"\n',
        "manager/go.mod": "module example.com/manager\ngo 1.22\n",
        "manager/main.go": 'package main\nimport "example.com/api"\nfunc main() { println(api.Age) }\n',
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    go.build("it", ".", tmp_path / "manager", tmp_path / "built", resolve=False)
    assert execute(tmp_path, tmp_path / "built").output == "unpublished\n"
