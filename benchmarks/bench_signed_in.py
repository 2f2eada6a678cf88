"""Harvest WordPress and Gitea as their administrators, and compare their databases.

Each harvest runs until it ends, or for BENCH_MINUTES (default 2). BENCH_DELAY sets its `delay`.
"""

import json
import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from benchmarks.support.applications import Application, Snapshot
from benchmarks.support.gitea import REPOSITORY, gitea
from benchmarks.support.report import print_table
from benchmarks.support.timing import MARSHAL_CRAWL, environment, measure, scratch
from benchmarks.support.wordpress import wordpress

SHOWN = 20

# What these applications note of anyone who only signs in and looks. Each entry is a table, a
# column, and the values of that column whose rows are left out of the comparison.
TRACE_ROWS = {
    # The dashboard and "Add New" each prepare an empty draft, which no list shows.
    "wp_posts": ("post_status", "auto-draft"),
    "wp_postmeta": ("meta_key", "_edit_lock|_wp_suggested_privacy_policy_content"),
    # Links with no token also set how the screens look: the welcome panel, a list or a grid.
    "wp_usermeta": (
        "meta_key",
        "session_tokens|wp_dashboard_quick_press_last_post_id|show_welcome_panel"
        "|wp_media_library_mode|managenav-menuscolumnshidden|metaboxhidden_nav-menus",
    ),
    "wp_options": (
        "option_name",
        "(_site)?_transient_.*|cron|recently_(edited|activated)|(auth|logged_in)_(key|salt)"
        "|_wp_suggested_policy_text_has_changed",
    ),
    "user_setting": ("setting_key", r"diff\.whitespace_behaviour"),
}
# Likewise the columns.
TRACE_COLUMNS = {
    "user": {"last_login_unix", "updated_unix", "language", "diff_view_style"},
    "issue_user": {"is_read"},
}
# Gitea keeps the archives that it has built, and makes a token when the runners' page first shows.
TRACE_TABLES = {"sqlite_sequence", "repo_archiver", "action_runner_token"}

WORDPRESS_PAGES = [
    f"wp-admin/{name}.php"
    for name in ("edit", "edit-comments", "users", "plugins", "themes", "options-general")
]
GITEA_PAGES = ["user/settings", "-/admin/users", "-/admin/config", f"{REPOSITORY}/settings"]


@dataclass(frozen=True)
class Result:
    rows: int
    unsafe: int
    requests: int
    compared: int
    changes: list[str]
    missing: list[str]


def main() -> None:
    seconds = float(os.environ.get("BENCH_MINUTES", "2")) * 60
    with wordpress() as blog, gitea() as forge, ThreadPoolExecutor() as pool:
        # The first view of these writes the defaults of some options.
        for start in ("wp-admin/customize.php", ""):
            _harvest(blog, f"{start};maxDepth=1", 120, [])
        runs = {
            "WordPress": pool.submit(_harvest, blog, "wp-admin/", seconds, WORDPRESS_PAGES),
            "Gitea": pool.submit(_harvest, forge, "", seconds, GITEA_PAGES),
        }
        results = {name: run.result() for name, run in runs.items()}
        rules = "safe_link_with_matching_url=spam;follow_link_with_matching_url=spamcomment"
        control = _harvest(blog, f"wp-admin/edit-comments.php;{rules};max_pages=3", 120, [])
    shown = results | {"WordPress, with its spam links vouched for": control}
    print_table(
        ["Harvest", "Requests", "Rows", "Unsafe links", "Database rows", "Changed"],
        (
            [name, each.requests, each.rows, each.unsafe, each.compared, len(each.changes)]
            for name, each in shown.items()
        ),
    )
    problems = [
        f"{name}: {problem}"
        for name, result in results.items()
        for problem in result.changes[:SHOWN] + [f"no row for {each}" for each in result.missing]
    ]
    if not control.changes:
        problems.append("The comparison did not notice comments that were marked as spam.")
    if problems:
        raise SystemExit("\n".join(problems))


def _harvest(site: Application, start: str, seconds: float, wanted: list[str]) -> Result:
    before, earlier_requests = _lasting(site.snapshot()), len(site.requests())
    options = f"ignore_robot_exclusion=true;delay={os.environ.get('BENCH_DELAY', '0')}"
    command = [*MARSHAL_CRAWL, "harvest", f"{site.url}{start};{site.sign_in};{options}"]
    with scratch() as folder:
        with subprocess.Popen(
            command, cwd=folder, env=environment(), stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                messages = process.communicate(timeout=seconds)[1]
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
                messages = process.communicate()[1]
        if process.returncode not in (0, 3, 130):
            raise SystemExit(messages)

        def export(*arguments: str) -> list[dict[str, Any]]:
            output = measure([*MARSHAL_CRAWL, "export", *arguments, "-o", "-"], cwd=folder).output
            return [json.loads(line) for line in output.split("\n") if line]

        pages, skipped = export("Page", "--columns", "Url,StatusCode"), export("skipped")
    after = _lasting(site.snapshot())
    found = {row["Url"] for row in pages if row["StatusCode"] == 200}
    return Result(
        len(pages),
        sum(row["Reason"] == "unsafe" for row in skipped),
        len(site.requests()) - earlier_requests,
        len(before),
        [f"{'was' if row in before else 'now'} {row[:300]}" for row in sorted(before ^ after)],
        [path for path in wanted if site.url + path not in found],
    )


def _lasting(snapshot: Snapshot) -> set[str]:
    """Return the rows of all tables as text, without the traces of reading."""
    kept = set()
    for table in snapshot.keys() - TRACE_TABLES:
        column, pattern = TRACE_ROWS.get(table, (None, ""))
        for row in snapshot[table]:
            if not (column and re.fullmatch(pattern, row[column])):
                values = [row[name] for name in row if name not in TRACE_COLUMNS.get(table, ())]
                kept.add(f"{table} {values}")
    return kept
