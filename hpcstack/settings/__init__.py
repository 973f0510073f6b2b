"""Settings: their keys, their values, and the layers that they come from."""

from hpcstack.settings.externals import EXTERNALS, DeclaredExternal
from hpcstack.settings.layers import Settings
from hpcstack.settings.schema import CONFIG, FORMAT, NETWORK_TIMEOUT, OPTIONS

__all__ = [
    "CONFIG",
    "EXTERNALS",
    "FORMAT",
    "NETWORK_TIMEOUT",
    "OPTIONS",
    "DeclaredExternal",
    "Settings",
]
