"""A made-up trainer with three faults, and `scan` on it."""

import json
import shlex

from tests.engine.project import block, diffmend

STOCK = block("""
    import argparse

    parser = argparse.ArgumentParser()
    parser.add_argument("--with_prior", action="store_true")
    parser.add_argument("--batch_size", "-b", type=int, default=1)
    parser.add_argument("--batch_order", choices=["fixed", "random"], default="fixed")
    parser.add_argument("--mixed_precision", default=None)
    parser.add_argument("--prompt")
    args = parser.parse_args()


    def train(optimizer, rows):
        model = Painter(rows.short)
        loss = model(rows.swapped)
        loss.backward()
        optimizer.finish(model.unsaved)
""")


class Scanner:
    def __init__(self, project):
        self.project = project
        self.write = project.write
        self.patch("size", "short", "long", "crash", "When: batch_size > 1")
        self.patch("order", "swapped", "ordered", "silent", "When: with_prior")
        self.patch("saving", "unsaved", "saved", "silent", "When: ranks > 1")
        (project.patches / "demo/target.txt").write_text("Subject: Demo\nSign: Painter\n")
        self.write("mine.py", STOCK)

    def patch(self, name, old, new, severity, *headers):
        hunk = f"@@ examples/train.py @@\n- $x.{old}\n+ $x.{new}\n"
        self.project.patch(name, hunk, f"Severity: {severity}", f"Harm: The {name} is wrong.", *headers)

    def __call__(self, *words):
        return diffmend("scan", *self.project.target, *words)

    def json(self, *words):
        return json.loads(self("--json", *words).out)

    def files(self, *words):
        return [script["file"] for script in self.json(*words)["scripts"]]

    def unchecked(self, *words):
        return {each["file"]: each["reason"] for each in self.json(*words)["unchecked"]}

    def faults(self, *words):
        """With a question mark where it says "may"."""
        findings = [each for script in self.json(*words)["scripts"] for each in script["findings"]]
        assert all(each["certain"] != (" may " in each["message"]) for each in findings)
        return [each["patch"] + "?" * (not each["certain"]) for each in findings]

    def met(self, command):
        return self.faults("--", *shlex.split(command))
