"""Tables as people save them. What is ambiguous is refused, with the option that settles it."""

from infogeo.cli.tables.columns import Table, read_table
from infogeo.cli.tables.rows import Reading

__all__ = ["Reading", "Table", "read_table"]
