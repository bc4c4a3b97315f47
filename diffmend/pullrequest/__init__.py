"""Turns a plan into commits and the text of a pull request, for `diffmend pr`. Nothing is sent.

`requests` divides the plan into pull requests, `series` makes the commits of each, `text` writes its description, and
`writing` puts all of it into a folder or on a branch.
"""

from diffmend.pullrequest.writing import Base, Written, write_series
