"""The releases of diffusers, and what makes a version of a script. It needs the standard library alone."""

import hashlib
import re
import subprocess

FIRST_RELEASE = (0, 20, 0)


def release_tags(url):
    listed = subprocess.check_output(["git", "ls-remote", "--tags", "--refs", url], text=True)
    numbers = sorted(tuple(map(int, found)) for found in re.findall(r"(?m)/v(\d+)\.(\d+)\.(\d+)$", listed))
    return ["v" + ".".join(map(str, number)) for number in numbers if number >= FIRST_RELEASE]


def version_digest(text):
    """It leaves out comments and the release's number."""
    return hashlib.sha256(re.sub(rb"check_min_version\(.*|#.*", b"", text)).hexdigest()
