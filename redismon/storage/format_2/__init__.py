"""State format 2: what is stored of one deployment.

Every later release must open it, so no field here may be renamed or change its meaning. A field
with a default may be added, since readers skip those that they do not know. The live objects are
free to change: `state.py` maps between the two. `Info` has the server's own field names.
"""
