"""From a model's expressions to functions of arrays that keep their digits."""
