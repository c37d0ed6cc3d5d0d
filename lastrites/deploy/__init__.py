"""Starts a subject: its manifests, identity, certificates, webhooks and processes."""
