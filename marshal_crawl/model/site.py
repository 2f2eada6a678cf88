"""Decide what is on the site."""

from dataclasses import dataclass

from marshal_crawl.model.urls import Origin, origin_of, parse_typed


def site_name(url: str) -> str:
    """Return the name that a host shares with its `www.` twin."""
    return origin_of(url).server.removeprefix("www.")


def typed_site(text: str) -> str:
    return site_name(parse_typed(text).url)


@dataclass(frozen=True)
class Site:
    start_url: str
    domains: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return site_name(self.start_url)

    def is_home(self, url: str) -> bool:
        """Tell whether the URL is on the site proper, which alone is sent credentials."""
        return site_name(url) == self.name

    def includes(self, url: str) -> bool:
        """Tell whether links to the URL are followed."""
        return self.is_home(url) or any(_matches(origin_of(url), each) for each in self.domains)


def _matches(origin: Origin, domain: str) -> bool:
    names = (origin.host, f"{origin.host}:{origin.port}")
    if domain.startswith("*."):
        return any(("." + name).endswith(domain[1:]) for name in names)
    return any(name.removeprefix("www.") == domain.removeprefix("www.") for name in names)
