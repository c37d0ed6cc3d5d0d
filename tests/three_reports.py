"""The scenarios of the three reports, and the verdicts that the default subjects get on every back end."""

SELECTION = ("-m", "report and not slow")

VERDICTS = {
    "machine_goes_after_its_machineset_is_gone": "reproduced",
    "force_deleted_machineset_takes_its_machines_with_it": "pass",
    "paused_machineset_waits_until_it_is_unpaused": "pass",
    "removing_the_owner_reference_frees_the_machine": "pass",
    "node_update_during_deletion_does_not_revive_the_service": "reproduced",
    "late_update_is_dropped_when_the_cloud_says_gone": "pass",
    "node_update_after_cleanup_is_ignored": "pass",
    "annotating_a_terminating_service_does_not_revive_it": "reproduced",
    "restart_does_not_revive_a_terminating_service": "reproduced",
    "revived_service_leaks_nothing": "pass",
    "recreated_preset_is_not_reported_deleted[shared]": "reproduced",
    "recreated_preset_is_not_reported_deleted[standalone]": "pass",
    "stale_mark_on_a_live_preset_is_cleared": "reproduced",
    "deleted_preset_is_reported_on_its_clusters[shared]": "pass",
    "deleted_preset_is_reported_on_its_clusters[standalone]": "reproduced",
    "preset_deleted_before_it_was_synced_is_reported": "reproduced",
    "preset_is_mirrored_to_every_seed": "pass",
    "only_linked_clusters_are_marked": "pass",
    "live_preset_is_never_reported_deleted": "pass",
}
