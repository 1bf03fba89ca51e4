"""The commands of docs/deployment.md, from a PostgreSQL table to a live server with a nightly refit."""

import json
import os
import re
import socket
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import psycopg

import uptdnet

PAGE = Path(__file__).parents[2] / "docs" / "deployment.md"


def test_the_pages_commands(postgres, travellers, running, tmp_path):
    section = PAGE.read_text().partition("## From PostgreSQL")[2].partition("\n## ")[0]
    first_fit, serve, writes, nightly = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    addresses = {"APP_DB": postgres.new_database(), "STORE": postgres.new_database()}
    variables = {name: each.replace(f":{postgres.password}", "") for name, each in addresses.items()}
    variables |= {"PGPASSWORD": postgres.password, "PORT": str(port), "no_proxy": "localhost"}
    variables |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def shell(script):
        command = ["bash", "-e", "-c", script]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    # The synthetic log's last tenth is pressed into the last twenty hours.
    share = pl.col("time").rank("ordinal", descending=True) / pl.len()
    age = pl.when(share < 0.1).then(share * 200).otherwise(25 + share * 8000)
    rows = travellers.select(
        "user", "poi", time=datetime.now(UTC) - pl.duration(minutes=age * 60), is_today=share < 0.1
    )
    with psycopg.connect(addresses["APP_DB"], autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE checkins (user_id text, venue_id text, created_at timestamptz, event text)")
        cursor.execute("CREATE TABLE venues (id text, name text, lat float8, lon float8, categories text[])")
        venues = travellers.unique("poi").select("poi", "name", "lat", "lon", pl.concat_list("category"))
        cursor.executemany("INSERT INTO venues VALUES (%s, %s, %s, %s, %s)", venues.rows())
        insert = "INSERT INTO checkins VALUES (%s, %s, %s, 'checkin')"
        cursor.executemany(insert, rows.filter(~pl.col("is_today")).drop("is_today").rows())
        cursor.execute("INSERT INTO checkins VALUES ('u0', 'p0', now(), 'view')")
        assert "not a visit: 1" in shell(first_fit)
        cursor.executemany(insert, rows.filter("is_today").drop("is_today").rows())

    launcher = "import os, sys; os.chdir(sys.argv[1]); os.execvp('bash', ['bash', '-c', 'exec ' + sys.argv[2]])"
    with running("-c", launcher, tmp_path, serve, **variables) as server:
        answer = json.loads(shell(writes).rpartition('"notes":[]}')[2])
        assert (answer["basis"], len(answer["recommendations"])) == ("stored history", 3)
        assert "The new model is not worse" in shell("".join(first_fit.splitlines(True)[:2]) + nightly)
        refitted = uptdnet.load(tmp_path / "model.uptd")
        assert ("new" in refitted.log.users.ids, "u7" in refitted.log.users.ids) == (True, False)
        server.wait_for(lambda: server.recommend(city="Madrid").json()["model"] == refitted.id)
        assert server.recommend(city="Madrid", user="new").json()["checkins"] == 1
    assert sorted(each.name for each in tmp_path.iterdir()) == ["model.uptd", "previous.uptd"]
