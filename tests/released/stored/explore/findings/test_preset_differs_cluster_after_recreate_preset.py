# Found by `lastrites explore preset`.
# Subject: presets v2.26.0 (model) on Kubernetes 1.34.3.
#
# 1. a Preset is created, and a Cluster on each seed is linked to it
#    FAULT afterwards: Preset credentials-<id> is deleted, held for a while and created again
# 2. it is changed
# 3. it is deleted
#
# What went wrong (differs): Cluster: metadata.annotations.presetInvalidated is ["deleted"], not unset
import pytest

from lastrites.explore.replay import Plan, plugins_of, replay

pytest_plugins = plugins_of()


@pytest.mark.found_on(subject='presets', what='v2.26.0', kubernetes='1.34.3')
def test_preset_differs_cluster_after_recreate_preset(presets, step):
    """The life cycle must come to its right end in spite of the fault."""
    from suites.presets.workload_preset import preset as workload

    replay(
        lambda: workload(presets=presets, step=step),
        fault=Plan(
            kind='recreate-held',
            step='a Preset is created, and a Cluster on each seed is linked to it',
            resource='Preset',
            nth=1,
            place='cluster',
            name='credentials-<id>',
        ),
        expect={'a Preset is created, and a Cluster on each seed is linked to it': {'Cluster: metadata.annotations.presetInvalidated': None}},
        ends_by_deleting=[['cluster', 'presets', 'credentials-<id>']],
    )
