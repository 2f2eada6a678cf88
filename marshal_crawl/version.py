"""Name this release."""

VERSION = "0.1.0"
