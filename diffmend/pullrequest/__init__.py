"""Turns a plan into commits and the texts of an issue and a pull request, for `diffmend pr`. Nothing is sent.

`requests` divides the plan into pull requests, and `ordering` says which to send first. `series` makes the commits of
each, `text` writes its issue and its description, and `writing` puts all of it into a folder or on a branch.
"""

from diffmend.pullrequest.ordering import comes_after
from diffmend.pullrequest.text import issue_title
from diffmend.pullrequest.writing import Base, Written, write_series
