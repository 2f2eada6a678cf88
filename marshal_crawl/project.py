"""Scrapy's own settings, where an option does the same job."""

from collections.abc import Callable

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from marshal_crawl.errors import BadInput
from marshal_crawl.model.connection import Pair

_Translate = Callable[[BaseSettings, str], object]

OPTION_FOR_SETTING: dict[str, tuple[str, _Translate]] = {
    "USER_AGENT": ("user_agent", BaseSettings.get),
    "CONCURRENT_REQUESTS": ("max_concurrent_connections", BaseSettings.get),
    "CONCURRENT_REQUESTS_PER_DOMAIN": ("max_connections_per_host", BaseSettings.get),
    "DOWNLOAD_TIMEOUT": ("timeout", BaseSettings.get),
    "RETRY_TIMES": ("retries", BaseSettings.get),
    "DOWNLOAD_DELAY": ("delay", lambda settings, name: settings.getfloat(name) * 1000),
    "DOWNLOAD_MAXSIZE": ("max_page_size", lambda s, name: -(-s.getint(name) // 1024) or None),
    "DEPTH_LIMIT": ("max_crawl_depth", lambda settings, name: settings.getint(name) or None),
    "ROBOTSTXT_OBEY": ("ignore_robot_exclusion", lambda settings, name: not settings.getbool(name)),
}


def options_from(settings: BaseSettings) -> list[Pair]:
    """The options that `-s` has set. Those of `-a` override them."""
    pairs = []
    for name, (option, translate) in OPTION_FOR_SETTING.items():
        if (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["default"]:
            try:
                value = translate(settings, name)
            except ValueError:
                raise BadInput(f"The setting {name} cannot be {settings[name]!r}.") from None
            if value is not None:
                pairs.append((option, str(value)))
    return pairs
