"""What a page may do in the browser."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Allow:
    javascript: bool = True
    images: bool = True
    # Video, audio and what `embed` and `object` load.
    media: bool = True

    def loads(self, resource_type: str) -> bool:
        """The types are those of the DevTools protocol."""
        if resource_type == "Image":
            return self.images
        if resource_type in ("Media", "TextTrack"):
            return self.media
        # These report to the site or never end, and change nothing that we read.
        return resource_type not in ("Ping", "CSPViolationReport", "Prefetch", "EventSource")
