"""Splits and intervals."""
