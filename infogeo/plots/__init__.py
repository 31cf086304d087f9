"""Pictures of arrays. Nothing here knows a model."""
