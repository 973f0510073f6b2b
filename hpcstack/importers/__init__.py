"""Reads what a site has installed with other tools, and declares it as externals."""
