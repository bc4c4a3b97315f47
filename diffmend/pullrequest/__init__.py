"""Turns a plan into commits and the text of a pull request."""

from diffmend.pullrequest.text import title
from diffmend.pullrequest.writing import Series, write_series
