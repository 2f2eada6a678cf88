"""PostgreSQL's words for the views."""

from marshal_crawl.store.views import Dialect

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
    # A column has one type, so a binary Content is as in JSON output.
    binary_content="replace(encode({}, 'base64'), chr(10), '')",
    time="""to_char(to_timestamp({} / 1000) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS+00:00')""",
    elements="CROSS JOIN json_array_elements(marshal_json({})) WITH ORDINALITY e(value, position)",
    position="e.position",
    element="(e.value ->> {})",
    order="ORDER BY {}",
)
