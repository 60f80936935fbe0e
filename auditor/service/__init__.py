"""Builds a live auditor from its options."""
