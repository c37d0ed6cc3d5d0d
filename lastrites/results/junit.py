"""junit.xml, from the same rows as results.json. pytest's own would show an `error` as a failure."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from lastrites.host.files import write_atomically
from lastrites.results.columns import Column, labels
from lastrites.results.folder import JUNIT_FILE
from lastrites.results.result import Result
from lastrites.text import printable

_TAGS = {"fail": "failure", "regressed": "failure", "error": "error", "skipped": "skipped"}


def write_junit(folder: Path, rows: Sequence[Result], *, reproduced_fails: bool = False) -> None:
    def tag_of(row: Result) -> str | None:
        return ("failure" if reproduced_fails else "skipped") if row.is_known else _TAGS.get(row.verdict)

    counts = Counter(map(tag_of, rows))
    root = Element("testsuites")
    suite = SubElement(
        root,
        "testsuite",
        name="lastrites",
        tests=str(len(rows)),
        failures=str(counts["failure"]),
        errors=str(counts["error"]),
        skipped=str(counts["skipped"]),
        time=f"{sum(row.seconds for row in rows):.2f}",
    )
    label = labels(rows)
    for row in rows:
        # A reader of JUnit takes what comes before a dot for a package.
        group = printable(label[Column.of(row)]).replace(".", "_")
        case = SubElement(
            suite, "testcase", classname=group, name=printable(row.scenario), time=str(row.seconds)
        )
        properties = SubElement(case, "properties")
        named = [("verdict", row.verdict), ("origin", row.subject.origin)]
        named += [("version", row.subject.version), ("kubernetes", row.kubernetes)]
        named += [("untested", each) for each in row.untested]
        named += [("sample", str(row.sample))] if row.sample else []
        for name, value in (*named, *(("warning", each) for each in row.warnings)):
            SubElement(properties, "property", name=name, value=printable(value))
        if tag := tag_of(row):
            lines = [printable(line) for line in row.explanation]
            message = ": ".join([row.verdict, *lines[:1]])
            kind = "pytest.xfail" if row.is_known and tag == "skipped" else row.verdict
            SubElement(case, tag, type=kind, message=message).text = "\n".join(lines)
    indent(root)
    write_atomically(folder / JUNIT_FILE, tostring(root, encoding="unicode", xml_declaration=True) + "\n")
