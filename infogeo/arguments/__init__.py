"""How every public call reads its counts, choices, seeds and columns. Nothing here knows a model."""
