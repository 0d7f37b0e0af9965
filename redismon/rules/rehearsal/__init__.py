"""Actions, and their consequences for a deployment. Nothing here touches a server."""
