"""Turns a plan into commits and the text of a pull request."""

from diffmend.pullrequest.writing import Base, Written, write_series
