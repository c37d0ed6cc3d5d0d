"""Carrying out a plan: one class for each way of going wrong."""
