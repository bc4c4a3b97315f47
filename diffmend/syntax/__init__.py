"""A toolbox for Python source text: its tokens, its syntax tree, its scopes, and edits of it.

Nothing here knows about patches or opens a file. Other packages import these modules directly.
"""
