"""Gets upstream's code: it runs git, keeps fetched commits in a cache, and makes checkouts from them."""

from diffmend.upstream.cache import check_out, copy_out, fetch_pin, fetch_ref, history_of, is_vacant, repository_of
from diffmend.upstream.client import GitError, git, git_bytes, merge_texts
from diffmend.upstream.history import Change, History
