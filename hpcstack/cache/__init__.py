"""The binary cache: signed archives of prefixes, in a folder or behind a web server."""
