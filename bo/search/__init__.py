"""Where a point may lie, and how to find the one that scores highest. It knows no model."""
