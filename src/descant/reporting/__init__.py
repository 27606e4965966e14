"""Results as terminal tables, figures and pages."""
