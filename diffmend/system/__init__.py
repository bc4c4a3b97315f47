"""A toolbox for what lies outside diffmend: where its files are, locks, users' command lines, and the user's interpreter.

Other packages import these modules directly.
"""
