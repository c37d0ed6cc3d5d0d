from lastrites import Controller, DeletionContract, Operator, Sample, Steps, eventually
from lastrites.kube.kinds import CONFIG_MAP


class TestDeletion(DeletionContract):
    subject = "notes"


def test_note_made_while_the_controller_is_down(notes: Operator, step: Steps) -> None:
    """A Note must get its page when the controller is back."""
    with step("a Note is made while the controller is down"):
        assert isinstance(notes.controller, Controller)
        notes.controller.stop()
        note = notes.submit(name="first", spec={"text": "one"})
        notes.controller.start()
        eventually(notes.reconciled(note) & notes.controller.logged("succeeded"))
        assert isinstance(note, Sample)
        assert len(note.dependents) == 1

    with step("it goes with its page"):
        eventually(notes.cluster.object(CONFIG_MAP, note.name).exists)
        note.delete()
        eventually(note.gone & note.has_no_dependents)
