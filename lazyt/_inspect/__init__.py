"""Views of what lazyt does: dumps, explanations, profiles and the debug log."""
