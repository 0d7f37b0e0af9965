"""Why a link or a node is down, from what both ends and the rest of the deployment show."""
