"""What the readers of other tools' plans share. The formats themselves are in `dialects`."""
