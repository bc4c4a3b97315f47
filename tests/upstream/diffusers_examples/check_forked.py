"""What the tests of `check` watch in a real script. It runs in a forked process."""

from accelerate.data_loader import DataLoaderShard

from diffmend_plugins.audit.forked import train


def dark_widths(script, flags, scratch):
    """For each picture of each batch, the number of dark pixels in its first line."""
    seen, iterate = [], DataLoaderShard.__iter__

    def watched(loader):
        for batch in iterate(loader):
            lines = [pixels[0, 0, 0] for name, pixels in batch.items() if name.endswith("pixel_values")]
            seen.append([int((line < (line.min() + line.max()) / 2).sum()) for line in lines])
            yield batch

    DataLoaderShard.__iter__ = watched
    train(script, flags, scratch)
    return seen
