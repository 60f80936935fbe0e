"""Catches workflow engines telling clients one thing while their store says another."""
