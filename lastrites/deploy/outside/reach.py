"""What a program can reach, and whether we see it do so."""

from lastrites.subject import Program


def is_isolated(program: Program) -> bool:
    """It has a network of its own, so each of its calls passes us."""
    return bool(program.deployment and program.sandbox.enabled and program.sandbox.open_ports is not True)


def fake_ports(program: Program) -> set[int]:
    sandbox = program.sandbox
    return {*(() if sandbox.open_ports is True else sandbox.open_ports), *sandbox.outside.values()}
