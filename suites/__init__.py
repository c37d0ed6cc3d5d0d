"""The scenarios, in one folder for each subject."""
