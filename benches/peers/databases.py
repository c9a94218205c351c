"""Creates the `sql` section's table in SQLite, PostgreSQL or MySQL."""

import os
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote, urlsplit

# Occurs once per row, so its count in a result is the row count.
ROW_MARKER = "@example.com"
CREATE_TABLE = f"""CREATE TABLE bench_orders AS
WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 1000)
SELECT id, 'Customer ' || id AS customer, 'customer' || id || '{ROW_MARKER}' AS email,
  CAST(id * 1.25 AS DOUBLE PRECISION) AS total, 'shipped' AS status FROM n;
CREATE INDEX bench_orders_id ON bench_orders (id);"""
CREATE_MYSQL_TABLE = f"SET sql_mode = 'PIPES_AS_CONCAT'; {CREATE_TABLE.replace('DOUBLE PRECISION', 'DOUBLE')}"


@dataclass(frozen=True)
class Database:
    kind: Literal["sqlite", "postgres", "mysql"]
    # A path for SQLite, and otherwise a URL.
    address: str

    def get_connection_fields(self) -> dict[str, str]:
        """Returns the connection parameters, keyed as in a Toolbox source."""
        if self.kind == "sqlite":
            return {"database": self.address}
        url = urlsplit(self.address)
        return {
            "host": url.hostname or "",
            "port": str(url.port or (5432 if self.kind == "postgres" else 3306)),
            "database": url.path[1:],
            "user": unquote(url.username or ""),
            "password": unquote(url.password or ""),
        }

    def execute_script(self, sql: str) -> None:
        if self.kind == "sqlite":
            with closing(sqlite3.connect(self.address)) as connection:
                connection.executescript(sql)
        elif self.kind == "postgres":
            subprocess.run(["psql", "-Xqc", sql, self.address], check=True)
        else:
            fields = self.get_connection_fields()
            flags = [f"--{key}={fields[key]}" for key in ("host", "port", "user", "database")]
            environment = {**os.environ, "MYSQL_PWD": fields["password"]}
            subprocess.run(["mariadb", "--no-defaults", *flags, "-e", sql], check=True, env=environment)

    @contextmanager
    def create_temporary_table(self) -> Iterator[None]:
        self.execute_script(CREATE_MYSQL_TABLE if self.kind == "mysql" else CREATE_TABLE)
        try:
            yield
        finally:
            self.execute_script("DROP TABLE bench_orders")
