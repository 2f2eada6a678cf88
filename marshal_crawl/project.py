"""Find the user's Scrapy settings module, and read settings as the options that do their job.

Scrapy is imported only if there is such a module, since most commands can start without it.
"""

import configparser
import logging
import os
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marshal_crawl.errors import BadInput

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

logger = logging.getLogger(__name__)
_VARIABLE = "SCRAPY_SETTINGS_MODULE"
_OWN_MODULE = "marshal_crawl.settings"
_folders = [Path()]

OPTION_FOR_SETTING: dict[str, tuple[str, Callable[["BaseSettings", str], object]]] = {
    "USER_AGENT": ("user_agent", lambda s, name: s[name]),
    "CONCURRENT_REQUESTS": ("max_concurrent_connections", lambda s, name: s[name]),
    "CONCURRENT_REQUESTS_PER_DOMAIN": ("max_connections_per_host", lambda s, name: s[name]),
    "DOWNLOAD_TIMEOUT": ("timeout", lambda s, name: s[name]),
    "RETRY_TIMES": ("retries", lambda s, name: s[name] if s.getbool("RETRY_ENABLED") else None),
    "RETRY_ENABLED": ("retries", lambda s, name: None if s.getbool(name) else 0),
    "DOWNLOAD_DELAY": ("delay", lambda s, name: s.getfloat(name) * 1000),
    "DOWNLOAD_MAXSIZE": ("max_page_size", lambda s, name: -(-s.getint(name) // 1024) or None),
    "DEPTH_LIMIT": ("max_crawl_depth", lambda s, name: s.getint(name) or None),
    "ROBOTSTXT_OBEY": ("ignore_robot_exclusion", lambda s, name: not s.getbool(name) or None),
}


def look_beside(file: Path) -> None:
    """Prefer the project that holds this file to that of the current folder."""
    _folders.insert(0, file.parent)
    for found in (user_settings, user_options, user_pipelines):
        found.cache_clear()


@cache
def user_settings() -> "BaseSettings | None":
    """Return the user's settings, if any. Those named MARSHAL_ become environment variables."""
    given, name = os.environ.get(_VARIABLE), None
    folders = [each for start in _folders for each in (start.resolve(), *start.resolve().parents)]
    if folder := next((each for each in folders if (each / "scrapy.cfg").is_file()), None):
        config = configparser.ConfigParser()
        try:
            config.read(folder / "scrapy.cfg", "utf-8-sig")
        except (configparser.Error, UnicodeError) as error:
            raise BadInput(f"{folder / 'scrapy.cfg'} cannot be read: {error}") from None
        name = config.get("settings", os.environ.get("SCRAPY_PROJECT", "default"), fallback=None)
    name = given or name
    if not name or name == _OWN_MODULE:
        return None
    if folder:
        sys.path.append(str(folder))
    try:
        module = import_module(name)
    except Exception as error:
        raise BadInput(f"The settings module {name} cannot be imported: {error!r}") from error
    if not given and not hasattr(module, "TABLE_PIPELINES"):
        logger.warning("%s is not used: it lacks `from %s import *`.", name, _OWN_MODULE)
        return None
    from scrapy.settings import Settings

    settings = Settings()
    settings.setmodule(module, "project")
    # For child processes, which may start in another folder.
    os.environ[_VARIABLE] = name
    export_variables(settings)
    return settings


@cache
def user_options() -> list[tuple[str, str]]:
    settings = user_settings()
    return options_from(settings) if settings else []


@cache
def user_pipelines() -> tuple[str, ...]:
    settings = user_settings()
    return components(settings, "ITEM_PIPELINES") if settings else ()


def has_user_components() -> bool:
    """Return whether the user's settings name anything that must see each page."""
    settings = user_settings()
    kinds = ("ITEM_PIPELINES", "SPIDER_MIDDLEWARES", "DOWNLOADER_MIDDLEWARES", "EXTENSIONS")
    others = ("ADDONS", "HTTPCACHE_ENABLED", "DEFAULT_REQUEST_HEADERS")
    return settings is not None and any(is_set(settings, name) for name in (*kinds, *others))


def components(settings: "BaseSettings", kind: str) -> tuple[str, ...]:
    """Return the names of the enabled components in a setting such as ITEM_PIPELINES."""
    enabled: list[Any] = [key for key, order in settings.getdict(kind).items() if order is not None]
    return tuple(getattr(key, "__name__", key) for key in enabled)


def is_set(settings: "BaseSettings", name: str) -> bool:
    return bool(settings.getpriority(name))


def export_variables(settings: "BaseSettings") -> None:
    """Give the MARSHAL_ settings to the parts that know nothing of Scrapy, and to children."""
    os.environ.update({str(k): str(v) for k, v in settings.items() if str(k)[:8] == "MARSHAL_"})


def options_from(settings: "BaseSettings") -> list[tuple[str, str]]:
    """Return the options that these settings stand for. Any other option overrides them."""
    pairs = []
    for name, (option, translate) in OPTION_FOR_SETTING.items():
        try:
            if is_set(settings, name) and (value := translate(settings, name)) is not None:
                pairs.append((option, str(value)))
        except ValueError:
            raise BadInput(f"The setting {name} cannot be {settings[name]!r}.") from None
    return pairs
