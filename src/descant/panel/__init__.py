"""The Panel type and its constructors."""

from descant.panel.type import ABSENT, Array, Kind, Label, Panel, Schema

__all__ = ["ABSENT", "Array", "Kind", "Label", "Panel", "Schema"]
