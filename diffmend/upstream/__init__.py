"""git, and the cache of upstream's commits."""

from diffmend.upstream.cache import check_out, copy_out, fetch_pin, fetch_ref, is_vacant, repository_of
from diffmend.upstream.client import GitError, git, git_bytes
