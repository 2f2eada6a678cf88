"""Make sure that a PostgreSQL schema holds a store of this release's format, with its views."""

from marshal_crawl.errors import BadInput, NotStored
from marshal_crawl.store.db import migrations
from marshal_crawl.store.db.database import WHOLE_STORE, Database, writing_to
from marshal_crawl.store.db.schema import CURRENT_FORMAT
from marshal_crawl.store.db.views import Dialect

# Text cannot hold NUL. Backslashes are set aside first, so that none is taken for the start of one.
FUNCTIONS = (
    r"""CREATE OR REPLACE FUNCTION marshal_text(data bytea) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN convert_from(
        CASE WHEN position('\x00'::bytea IN data) = 0 THEN data ELSE decode(replace(replace(
            encode(data, 'escape'), '\\', '\134'), '\000', '\357\277\275'), 'escape') END,
        'UTF8')""",
    r"""CREATE OR REPLACE FUNCTION marshal_json(data text) RETURNS json
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN replace(replace(data, '\\', '\u005c'), '\u0000', '\ufffd')::json""",
)
POSTGRES = Dialect(
    text="marshal_text({})",
    json="marshal_json({})",
    first="(marshal_json({}) ->> 0)",
    # A column has one type, so a binary Content is as in JSON output.
    binary_content="replace(encode({}, 'base64'), chr(10), '')",
    parts="(SELECT string_agg(data, '' ORDER BY number) FROM body_part WHERE body_id = b.id)",
    time="""to_char(to_timestamp({} / 1000) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS+00:00')""",
    elements="CROSS JOIN json_array_elements(marshal_json({})) WITH ORDINALITY e(value, position)",
    position="e.position",
    element="(e.value ->> {})",
    order="ORDER BY {}",
)
# What an extension has installed is nobody's data.
_RELATIONS = """
    SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE nspname = current_schema() AND relkind IN ('r', 'v', 'm', 'p', 'f') AND NOT EXISTS (
        SELECT 1 FROM pg_depend
        WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')"""


def prepare(db: Database, create: bool) -> None:
    version = _version(db)
    if not version and not create:
        raise NotStored(f"There is no store at {db.name}. Harvest first, or name one with --store.")
    if version < CURRENT_FORMAT:
        with writing_to(WHOLE_STORE), db.transaction():
            # Another process may have got here first.
            _migrate(db, _version(db))


def _version(db: Database) -> int:
    """Return the format, or 0 for an empty schema. Refuse what is not ours to change."""
    names = {name for (name,) in db.query(_RELATIONS)}
    if "marshal_format" in names:
        version: int = db.scalar("SELECT version FROM marshal_format")
        migrations.refuse_newer(db, version)
        return version
    if names:
        raise BadInput(
            f"{db.name} is not a marshal_crawl store, and was left as it is. Name an empty "
            "database, or an empty schema with ?options=-csearch_path%3DNAME."
        )
    if (encoding := db.scalar("SHOW server_encoding")) != "UTF8":
        raise BadInput(
            f"{db.name} has the encoding {encoding}, which cannot hold every page. "
            "Make a database with: createdb --encoding UTF8 --template template0 NAME"
        )
    return 0


def _migrate(db: Database, version: int) -> None:
    for function in FUNCTIONS:
        db.execute(function)
    migrations.migrate(db, version, POSTGRES)
    if not version:
        db.execute("CREATE TABLE marshal_format (version INTEGER NOT NULL)")
        db.execute("INSERT INTO marshal_format VALUES (0)")
    db.execute("UPDATE marshal_format SET version = ?", (CURRENT_FORMAT,))
