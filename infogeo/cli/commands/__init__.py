"""Each command's options. Nothing heavier than click is imported here."""
