"""Whether draws can be believed, and their way into ArviZ."""
