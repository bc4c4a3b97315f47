"""Source text, its tokens and trees, and edits of it. It knows no patch and no file."""
