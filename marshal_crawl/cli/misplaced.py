"""Advice for an option that was typed beside the connection string, not in it."""

from typing import Any

from typer.core import TyperCommand

from marshal_crawl.errors import BadInput


class ConnectionCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        from marshal_crawl.model.options import SPECS, attribute_of, is_option

        flags = {flag for parameter in self.get_params(ctx) for flag in parameter.opts}
        for previous, argument in zip(["", *args], args, strict=False):
            name, equals, _ = argument.partition("=")
            is_named = equals or name.startswith("--")
            if is_named and flags.isdisjoint((name, previous)) and is_option(name):
                # Not the value, which may be a password.
                option = SPECS[attribute_of(name)].name
                raise BadInput(
                    f"{option} goes in the connection string, with quotes around all of it: "
                    f'"https://example.org;{option}=..."'
                )
        return super().parse_args(ctx, args)
