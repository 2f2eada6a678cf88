"""What the store on PostgreSQL must do beyond the suite that both stores share."""

import pytest

from marshal_crawl.errors import BadInput, NotStored, StoreError
from marshal_crawl.model.tables import TABLES
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.counters import take_number
from tests.support.commands import Product
from tests.support.site import Reply, html
from tests.support.stores import PostgresStore

SECRET = "hunter2"


def cut_connections(store):
    store.rows(
        """SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'marshal-crawl'"""
    )


def test_a_database_that_is_not_ours_is_refused_untouched(postgres_store):
    with pytest.raises(NotStored):
        open_store(postgres_store, create=False)
    postgres_store.rows("CREATE TABLE page (theirs text)")
    with pytest.raises(BadInput, match="not a marshal_crawl store"):
        open_store(postgres_store)
    assert postgres_store.tables() == ["page"]

    postgres_store.rows("CREATE SCHEMA ours")
    in_schema = postgres_store + "?options=-csearch_path%3Dours"
    open_store(in_schema).close()
    postgres_store.rows("UPDATE ours.marshal_format SET version = 999")
    with pytest.raises(BadInput, match="newer"):
        open_store(in_schema)


@pytest.mark.parametrize(
    "location",
    [
        "postgresql://marshal:{secret}@127.0.0.1:{port}/postgres",
        "postgres://marshal@127.0.0.1:{port}/postgres?password={secret}",
        "postgresql://marshal:a@{secret}@127.0.0.1:{port}/postgres",
        "postgresql://marshal:1/{secret}@127.0.0.1:{port}/postgres",
        "postgresql://marshal:%{secret}@127.0.0.1:{port}/postgres",
        "postgresql://marshal:{secret}@127.0.0.1:{port}/postgres?nope=1",
        "postgresql+psycopg://marshal:{secret}@127.0.0.1:{port}/postgres",
        "postgresql:/marshal:{secret}@127.0.0.1:{port}/postgres",
        "host=127.0.0.1 port={port} password={secret}",
    ],
)
def test_no_message_shows_a_password(postgres, location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((BadInput, StoreError)) as refusal:
        open_store(location.format(secret=SECRET, port=postgres.port))
    assert SECRET not in str(refusal.getrepr(style="native")).replace("SECRET", "")
    assert not list(tmp_path.iterdir())


def test_a_lost_connection_keeps_locks_and_repeats_a_transaction(postgres_store):
    with open_store(postgres_store) as db:
        assert db.lock("mine").try_acquire()
        assert not db.lock("mine").try_acquire()
        attempts = []

        def count():
            attempts.append(take_number(db, "n"))
            if len(attempts) == 1:
                cut_connections(postgres_store)

        db.retry_transaction(count)
        assert (len(attempts), db.scalar("SELECT value FROM counter")) == (2, 1)
        with open_store(postgres_store) as other:
            assert not other.lock("mine").try_acquire()


def test_whoever_lost_a_lock_to_another_writes_no_more(postgres_store):
    with open_store(postgres_store) as db:
        assert db.lock("mine").try_acquire()
        cut_connections(postgres_store)
        with open_store(postgres_store) as other:
            assert other.lock("mine").try_acquire()
            for _ in range(2):
                with pytest.raises(StoreError, match="took over"):
                    take_number(db, "n")
            assert not other.query("SELECT value FROM counter")


def test_many_rows_act_as_if_sent_one_by_one(postgres_store):
    upsert = """INSERT INTO counter (name, value) VALUES (?, ?)
        ON CONFLICT (name) DO UPDATE SET value = counter.value * 10 + excluded.value"""
    with open_store(postgres_store) as db:
        db.execute_many(upsert, [("a?\0", 1), ("b", True), ("a?\0", 2)])
        rows = db.query("SELECT name, value FROM counter WHERE name <> '?' ORDER BY name")
        assert rows == [("a?\ufffd", 12), ("b", 1)]


def test_a_view_reads_no_page_as_json_whatever_the_plan(serve, tmp_path, postgres_store):
    site = serve({"/": html("", "/a"), "*": lambda r: html(r.path, body="<img src=/i>")})
    Product(tmp_path, postgres_store).harvest(site.url(), "--tables", "all")
    # Statistics by which it is cheapest to start from the bodies.
    postgres_store.rows("ANALYZE")
    postgres_store.rows("DELETE FROM pg_statistic")
    postgres_store.rows("UPDATE pg_class SET reltuples = 1, relpages = 1000 WHERE relname = 'body'")
    reader = PostgresStore(postgres_store + "?options=-cenable_hashjoin%3Doff")
    assert reader.rows("SELECT DISTINCT StatusCode FROM page_image") == [{"StatusCode": 200}]


def test_stores_in_two_schemas_have_an_index_each(serve, tmp_path, postgres_store):
    for name in ("one", "two"):
        postgres_store.rows(f"CREATE SCHEMA {name}")
        product = Product(tmp_path, f"{postgres_store}?options=-csearch_path%3D{name}")
        product.harvest(serve({"/": html(name, body="word")}).url())
        assert [hit["fields"]["Title"] for hit in product.run("search", "word").rows] == [name]
    assert len(list((tmp_path / "indexes").iterdir())) == 2


@pytest.mark.sqlite_only
def test_a_copy_is_whole_and_can_be_carried_on(serve, product, postgres_store):
    odd = "<a href=/odd title='\0\\u0000'>\\000\0</a>"
    site = serve(
        {
            "/": html("Home", "/a", "/file", body="<meta name=a content=b><img src=/file>"),
            "/a": html("A", "/odd"),
            "/odd": html("Odd", body=odd),
            "/file": Reply(b"\0\xff", type="image/png"),
        }
    )
    product.harvest(site.url(), "--tables", "all")
    site.routes["/a"] = html("A again", "/odd")
    product.harvest(site.url(), "--tables", "all")
    there = ("--store", postgres_store)

    product.run("copy", product.store, postgres_store)
    for table in set(postgres_store.tables()) - {"marshal_format"}:
        query = f"SELECT * FROM {table}"
        copied, kept = postgres_store.rows(query), product.sql(query)
        assert sorted(map(repr, copied)) == sorted(map(repr, kept)), table
    for table in TABLES:
        query = f"SELECT * FROM {table.view}"
        for copied, kept in zip(postgres_store.rows(query), product.sql(query), strict=True):
            if kept.get("ContentIsBase64"):
                kept["Content"] = "AP8="
            elif kept.get("Url") == site.url("/odd"):
                kept = {
                    k: v.replace("\0", "\ufffd") if type(v) is str else v for k, v in kept.items()
                }
            assert copied == kept
    assert product.export("Page", "--run", 1, *there) == product.export("Page", "--run", 1)

    assert "in use already" in product.run("copy", product.store, postgres_store, status=2).stderr
    site.routes["/a"] = html("A at last", "/odd")
    assert "Run 3 done" in product.harvest(site.url(), "--tables", "all", *there).stderr
    changes = product.run("changes", "--site", site.url(), *there).rows
    assert [(row["change"], row["Url"]) for row in changes] == [("changed", site.url("/a"))]
