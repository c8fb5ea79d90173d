"""Rules that regroup, rename, ignore and retype variables."""

from pipeline.settings.units import Section


class Rule(Section, frozen=True):
    """One `[[rule]]` table."""
