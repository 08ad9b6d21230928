"""Writes made-up rows straight into the schema's tables."""


def insert(database, table, rows, columns=""):
    """Without `columns`, a row gives the table's first ones. Returns the last row's id."""
    rows = list(rows)
    if not rows:
        return None
    names = [name for _, name, *_ in database.execute(f"PRAGMA table_info({table})")]
    columns = columns or f"({','.join(names[: len(rows[0])])})"
    marks = ",".join("?" * len(rows[0]))
    database.executemany(f"INSERT INTO {table}{columns} VALUES ({marks})", rows)
    return database.execute("SELECT last_insert_rowid()").fetchone()[0]
