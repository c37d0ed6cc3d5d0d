"""Credentials that expire. The client library reads the others, but mishandles these."""
