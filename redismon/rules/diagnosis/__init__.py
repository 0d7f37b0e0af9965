"""Why a problem is there. A rule says only what is wrong."""
