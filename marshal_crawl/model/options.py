"""Define the one set of options behind the connection string, `-a`, the router and Python."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from marshal_crawl.errors import BadInput
from marshal_crawl.model import option_values
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.names import fold, nearest, unknown
from marshal_crawl.model.patterns import check_patterns
from marshal_crawl.version import VERSION

IMAGE_FORMATS = ("bmp", "gif", "jpg", "jpeg", "png", "tif", "tiff")
# Width and height in millimetres.
PAPERS = {
    "A0": (841, 1189),
    "A1": (594, 841),
    "A2": (420, 594),
    "A3": (297, 420),
    "A4": (210, 297),
    "A5": (148, 210),
    "A6": (105, 148),
    "Letter": (215.9, 279.4),
    "Legal": (215.9, 355.6),
    "Tabloid": (279.4, 431.8),
    "Ledger": (431.8, 279.4),
}
T = TypeVar("T")
DEFAULT_DEPTH = 25
# Two names for one limit, so either overrides both.
_DEPTHS = {"max_depth", "max_crawl_depth"}
_SELECTORS = ("login_check", "ignore")


@dataclass(frozen=True)
class Spec:
    name: str
    read: Callable[[str], Any]
    affects_rows: bool = False
    secret: bool = False
    repeats: bool = False
    is_rule: bool = False
    # Whether a router's request may give it: never, if it reads a file or runs code. The name of a
    # limit allows it up to that limit. None refuses it too, and fails a test until someone decides.
    remote: bool | str | None = None

    @property
    def expands(self) -> bool:
        """Tell whether `${NAME}` in it reads the environment."""
        return self.secret or self.name == "username"


def _option(default: T, name: str, read: Callable[[str], Any], **traits: Any) -> T:
    spec = Spec(name, read, **traits)
    return field(default=default, repr=not spec.secret, metadata={"spec": spec})


def _rules(name: str) -> tuple[str, ...]:
    return _option((), name, str, affects_rows=True, repeats=True, is_rule=True, remote=True)


@dataclass(frozen=True)
class Options:
    max_depth: int | None = _option(None, "maxDepth", option_values.whole(1), remote=True)
    max_crawl_depth: int | None = _option(
        None, "max_crawl_depth", option_values.whole(0), remote=True
    )
    keys: tuple[str, ...] | None = _option(
        None, "keys", option_values.words, affects_rows=True, remote=True
    )
    variants: str = _option(
        "few", "variants", option_values.one_of("few", "all"), affects_rows=True, remote=True
    )
    tables: tuple[str, ...] = _option((), "tables", option_values.tables, remote=True)
    columns: tuple[str, ...] | None = _option(
        None, "columns", option_values.some_words, remote=True
    )
    domains: tuple[str, ...] = _option(
        (), "domains", option_values.domains, affects_rows=True, remote=True
    )
    image: str = _option(
        "png", "image", option_values.one_of(*IMAGE_FORMATS), affects_rows=True, remote=True
    )
    image_size_mode: str = _option(
        "default",
        "imageSizeMode",
        option_values.one_of("default", "traverse"),
        affects_rows=True,
        remote=True,
    )
    site_width: int = _option(
        1280, "siteWidth", option_values.whole(1, 16_000), affects_rows=True, remote=True
    )
    capture_delay: float = _option(
        200,
        "captureDelay",
        option_values.number(0, 600_000),
        affects_rows=True,
        remote="remote_milliseconds",
    )
    hide: str = _option("", "hide", option_values.line, affects_rows=True, remote=True)
    paper: str = _option(
        "A4", "paper", option_values.one_of(*PAPERS), affects_rows=True, remote=True
    )
    javascript: bool = _option(
        False, "javascript", option_values.boolean, affects_rows=True, remote=True
    )
    follow_rules: tuple[str, ...] = _rules("follow_link_with_matching_url")
    skip_rules: tuple[str, ...] = _rules("skip_link_with_matching_url")
    safe_rules: tuple[str, ...] = _rules("safe_link_with_matching_url")
    store_url_rules: tuple[str, ...] = _rules("store_with_matching_url")
    store_content_rules: tuple[str, ...] = _rules("store_with_matching_content")
    max_pages: int | None = _option(
        None, "max_pages", option_values.whole(1), affects_rows=True, remote=True
    )
    max_page_size: int = _option(
        65536, "max_page_size", option_values.whole(1), affects_rows=True, remote="remote_page_size"
    )
    delay: float | None = _option(
        None, "delay", option_values.number(0, option_values.LARGEST), remote="remote_milliseconds"
    )
    max_concurrent_connections: int = _option(
        32, "max_concurrent_connections", option_values.whole(1, 1000), remote="remote_connections"
    )
    max_connections_per_host: int = _option(
        4,
        "max_connections_per_host",
        option_values.whole(1, 1000),
        remote="remote_host_connections",
    )
    timeout: float = _option(60, "timeout", option_values.number(0.001), remote="remote_seconds")
    retries: int = _option(2, "retries", option_values.whole(0, 100), remote="remote_retries")
    user_agent: str = _option(
        f"marshal-crawl/{VERSION}", "user_agent", option_values.line, affects_rows=True, remote=True
    )
    proxy: str | None = _option(None, "proxy", option_values.proxy, secret=True, remote=True)
    username: str = _option("", "username", option_values.line, remote=True)
    password: str = _option("", "password", option_values.line, secret=True, remote=True)
    enable_basic_auth: bool | None = _option(
        None, "enable_basic_auth", option_values.boolean, affects_rows=True, remote=True
    )
    headers: tuple[Pair, ...] = _option(
        (), "header", option_values.header, secret=True, repeats=True, remote=True
    )
    cookies: str = _option("", "cookies", option_values.line, secret=True, remote=False)
    login: str = _option("", "login", option_values.line, secret=True, remote=True)
    login_check: str = _option("", "login_check", option_values.line, remote=True)
    ignore_robot_exclusion: bool = _option(
        False, "ignore_robot_exclusion", option_values.boolean, affects_rows=True, remote=True
    )
    sitemaps: bool = _option(
        False, "sitemaps", option_values.boolean, affects_rows=True, remote=True
    )
    fresh: bool = _option(False, "fresh", option_values.boolean, remote=True)
    resume: bool = _option(False, "resume", option_values.boolean, remote=True)
    workers: int = _option(1, "workers", option_values.whole(1, 256), remote=False)
    ignore: tuple[str, ...] = _option(
        (), "ignore", option_values.line, affects_rows=True, repeats=True, remote=True
    )
    ignore_text: tuple[str, ...] = _rules("ignore_text")
    retrieve_as_html: bool = _option(
        False, "retrieve_as_html", option_values.boolean, affects_rows=True, remote=True
    )
    add_content_as_attribute: bool = _option(
        True, "add_content_as_attribute", option_values.boolean, affects_rows=True, remote=True
    )
    content: str = _option(
        "all", "content", option_values.one_of("all", "main"), affects_rows=True, remote=True
    )
    markdown: bool = _option(
        False, "markdown", option_values.boolean, affects_rows=True, remote=True
    )
    extract: str = _option("", "extract", option_values.line, remote=False)
    process: str = _option("", "process", option_values.line, remote=False)
    # What `read_options` was given, with no variable expanded, for another process to read again.
    typed: Sequence[Sequence[Pair]] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.max_depth is not None and self.max_crawl_depth is not None:
            raise BadInput("Give maxDepth or max_crawl_depth, not both: they are the same limit.")
        if self.fresh and self.resume:
            raise BadInput("Give fresh or resume, not both: a fresh harvest never resumes.")
        if not self.username and (self.password or self.enable_basic_auth):
            raise BadInput("A password or enable_basic_auth needs a username as well.")
        if self.login and not self.password:
            raise BadInput("login needs a username and a password to put into the form.")
        if self.login_check and not (self.login or self.cookies):
            raise BadInput("login_check goes with login or cookies.")

    @property
    def given_depth(self) -> int | None:
        return self.max_depth if self.max_crawl_depth is None else self.max_crawl_depth + 1

    @property
    def curbs_variants(self) -> bool:
        """Tell whether variants are left out: not if `keys` or a follow rule chooses the links."""
        return self.variants == "few" and self.keys is None and not self.follow_rules

    @property
    def uses_basic_auth(self) -> bool:
        if self.enable_basic_auth is None:
            return bool(self.username) and not self.login
        return self.enable_basic_auth

    @property
    def connections_per_host(self) -> int:
        return min(self.max_connections_per_host, self.max_concurrent_connections)


SPECS: dict[str, Spec] = {
    each.name: each.metadata["spec"] for each in fields(Options) if each.metadata
}
_ATTRIBUTES = {fold(spec.name): attribute for attribute, spec in SPECS.items()}


def is_option(name: str) -> bool:
    return fold(name) in _ATTRIBUTES


def attribute_of(name: str) -> str:
    return _ATTRIBUTES[fold(name)]


def repeats(name: str) -> bool:
    return is_option(name) and SPECS[_ATTRIBUTES[fold(name)]].repeats


def read_options(
    *layers: Iterable[Pair], remote: bool = False, defaults: Iterable[Pair] = ()
) -> Options:
    """Later layers override earlier ones. A remote caller may not read this machine."""
    chosen: dict[str, Any] = {}
    typed = [list(layer) for layer in (defaults, *layers)]
    for layer in typed:
        given = _read_layer(layer, remote and layer is not typed[0])
        if given.keys() & _DEPTHS:
            chosen = {name: value for name, value in chosen.items() if name not in _DEPTHS}
        for attribute, value in given.items():
            chosen[attribute] = (
                chosen.get(attribute, ()) + value if SPECS[attribute].repeats else value
            )
    rules = [(s.name, t) for name, s in SPECS.items() if s.is_rule for t in chosen.get(name, ())]
    check_patterns(rules, remote)
    return Options(**chosen, typed=typed)


def with_stand_ins(pairs: Iterable[Pair]) -> list[Pair]:
    """Stand in for the variables that are not set, for work that fetches nothing."""

    def is_lacking(name: str, text: str) -> bool:
        spec = SPECS[attribute_of(name)] if is_option(name) else None
        return bool(spec and spec.expands and option_values.lacks_a_variable(text))

    # It reads as a header, as a proxy and as text.
    return [(name, "unset:1" if is_lacking(name, text) else text) for name, text in pairs]


def _read_layer(pairs: Iterable[Pair], remote: bool) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    previous: Spec | None = None
    for name, text in pairs:
        if not is_option(name):
            raise _unknown_option(name, previous)
        attribute = _ATTRIBUTES[fold(name)]
        spec = previous = SPECS[attribute]
        if remote and not spec.remote:
            raise BadInput(f"A request to the router cannot give the option {spec.name}.")
        value = _read_value(spec, text, remote)
        if remote and isinstance(spec.remote, str) and value > getattr(limits(), spec.remote):
            raise BadInput(
                limit_exceeded(spec.remote, f"{spec.name} is more than a request may ask") + "."
            )
        if spec.repeats:
            chosen[attribute] = (*chosen.get(attribute, ()), value)
        elif chosen.setdefault(attribute, value) != value:
            raise BadInput(f"The option {spec.name} is given twice, with different values.")
    return chosen


def _read_value(spec: Spec, text: str, remote: bool) -> Any:
    # XPath can be made to take any time.
    if remote and spec.name in _SELECTORS and text.strip().startswith(("/", "./", "../", "(")):
        raise BadInput(f"A request's {spec.name} must be CSS, not XPath.")
    if spec.expands and option_values.names_a_variable(text):
        if remote:
            raise BadInput(f"A request cannot read the server's environment for {spec.name}.")
        text = option_values.expand(text)
    try:
        # Spaces may be part of a quoted password.
        return spec.read(text if spec.name == "password" else text.strip())
    except ValueError as expected:
        given = "" if spec.secret else f", not {text[:60]!r}"
        raise BadInput(f"The option {spec.name} must be {expected}{given}.") from None


def _unknown_option(name: str, previous: Spec | None) -> BadInput:
    known = [spec.name for spec in SPECS.values()]
    if fold(name) == fold("crawling_rules"):
        rules = ", ".join(spec.name for spec in SPECS.values() if "_matching_" in spec.name)
        return BadInput(f"Give each of the crawling_rules as an option of its own: {rules}.")
    if previous is None and not nearest(name, known):
        return BadInput(f"{unknown('option', name, known)} A URL with ; goes in double quotes.")
    if previous is None or not previous.secret:
        return unknown("option", name, known)
    # The name may be the rest of a secret that holds a semicolon, so it is not repeated.
    guess = nearest(name, known)
    return BadInput(
        f"Unknown option after {previous.name}. A value that holds ; goes in double quotes."
        + (f" Or did you mean {guess}?" if guess else "")
    )
