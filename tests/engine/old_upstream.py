"""A made-up upstream whose one script has had four versions, with a release of the second and a pin at the last."""

import os

from tests.engine.project import block, diffmend, git

PATH = "examples/train.py"
FIRST = block("""
    import argparse

    require("0.1")


    def parse():
        parser = argparse.ArgumentParser()
        parser.add_argument("--average", action="store_true")
        parser.add_argument("--rate", type=float, default=0.1)
        parser.add_argument("--slow", action="store_true")
        return parser.parse_args()


    def load(rows):
        return [row.left for row in rows]


    def main(args):
        model = Painter()
        rows = load(args)
        size = len(rows)

        model.start()
        model.warm()
        model.settle()

        for row in rows:
            model(row).backward()
            model.step()
        model.save(size).stale
""")
WITH_AVERAGE = FIRST.replace("    model.start()", "    average = Average(model)\n    model.start()")
UPDATED = WITH_AVERAGE.replace("model.step()\n", "model.step()\n        average.update(model)\n")
PINNED = (
    UPDATED.replace("row.left", "row.right")
    .replace("0.1)", "0.01)")
    .replace('"0.1"', '"0.2"')
    .replace("--slow", "--seed")
    .replace("size", "count")
    .replace("load(rows)", "load(rows, limit)")
    .replace("load(args)", "load(args, 9)")
)
TARGET = f"Subject: Demo\nTarget-Word: Painter\nScript: train {PATH}\nVersion-Check: require\n"


class OldUpstream:
    def __init__(self, project, folder):
        self.project, self.folder = project, folder
        (folder / PATH).parent.mkdir(parents=True)
        git(folder, "init", "--quiet")
        self.commits = []
        for text in (FIRST, WITH_AVERAGE, UPDATED, PINNED):
            self.commit(text)
        git(folder, "tag", "v0.1.0", self.commits[1])
        git(folder, "tag", "v0.2.0")
        project.patch("saving", f"@@ {PATH} @@\n- $x.stale\n+ $x.fresh\n", "Severity: crash", "When: True")
        (project.patches / "demo/target.txt").write_text(TARGET)
        self.pins = folder.parent / "pins.txt"
        tree = git(folder, "rev-parse", "HEAD^{tree}")
        self.pins.write_text(f"demo v0.2.0 {folder.as_uri()} {self.commits[-1]} {tree}\n")

    def commit(self, text):
        (self.folder / PATH).write_bytes(text.encode())
        git(self.folder, "add", ".")
        date = f"2020-01-{len(self.commits) + 1:02}T00:00:00"
        git(self.folder, "commit", "--quiet", "-m", "A change", env={**os.environ, "GIT_COMMITTER_DATE": date})
        self.commits.append(git(self.folder, "rev-parse", "HEAD"))

    def __call__(self, command, *words):
        return diffmend(command, *self.project.target, "--pins", self.pins, *words)
