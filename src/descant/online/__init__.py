"""Fusion a case at a time, with late labels and members that come and go."""

from descant.online.live import ConflictError, OnlineBlend, UnknownCaseError

__all__ = ["ConflictError", "OnlineBlend", "UnknownCaseError"]
