"""What a patch declares with `assumes` and `Tied:`, and code that never runs."""

import json

import pytest

from diffmend.patchfile import Catalog
from tests.engine.project import block
from tools.learning import dump_known, learn

STOCK = block("""
    def clean(text):
        return text.strip()


    def embed(rows, size):
        return [clean(row["text"]) for row in rows]


    def collate(rows):
        return {"pixels": stack(row["pixels"] for row in rows)}


    def report(model):
        return model.draw()


    def main(args):
        parser.add_argument("--share", type=float, default=0)
        model = load()
        encode = partial(embed, size=2)
        weights = adapter.parameters()
        train(model, weights, collate, encode)
        report(model)
""")
HUNKS = """
    @@ m.py: main @@
      $model = load()
      $encode = partial(...)
    + $model.freeze($encode, args.share)
    @@ assumes m.py: main @@ the adapter alone is trained
      $weights = adapter.parameters()
      ...
      train(..., $weights, ...)
    @@ m.py: report @@
    - $model.draw()
    + $model.draw(exact=True)
    @@ allows m.py: main @@ it only moves the model
      if $_.offload:
          $_.to("cpu")
"""
TIED = "Tied: $model  # nothing trains it", "Tied: $encode  # it gives the empty text", "Tied: pixels  # their range"


@pytest.fixture
def conflict(project):
    def apply(old, new, *headers):
        project.patch("fix", HUNKS, *headers)
        target = Catalog([project.patches]).target("demo")
        (project.patches / "demo/known.txt").write_text(dump_known(learn(target, "m.py", [STOCK])))
        assert old in STOCK
        project.write("m.py", STOCK.replace(old, new))
        return json.loads(project.run("status", "--json").out)["patches"][0]["detail"]

    return apply


@pytest.mark.parametrize(
    ("old", "new", "line", "reason"),
    [
        ("    train(", "    also_train(model.up)\n    train(", 22, "uses `model`, which the fix depends on (nothing trains it)"),
        ('row["pixels"] for', 'row["pixels"] * 2 for', 10, "uses `pixels`, which the fix depends on (their range)"),
        ("    train(", "    scale(getattr(adapter, 'pixels'))\n    train(", 22, "uses `pixels`"),
        ("    train(", "    print(next(model).dtype)\n    train(", 22, "uses `model`"),
        ("    train(", "    print('model: ' + model)\n    train(", 22, "uses `model`"),
        ('clean(row["text"])', '"sks " + clean(row["text"])', 6, "is a part of `embed`"),
        ("text.strip()", 'text or "sks"', 2, "is a part of `clean`"),
    ],
)  # fmt: skip
def test_a_tied_value_is_watched_in_the_whole_file(conflict, old, new, line, reason):
    assert conflict(old, new) == ""
    detail = conflict(old, new, *TIED)
    assert (detail.partition(": ")[0], reason in detail) == (f"m.py:{line}", True), detail


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("model", "network"),
        ("    train(", "    print(model)\n    train("),
        ("    train(", "    print(f'{model} has {len(model)} of {model.size}')\n    train("),
        ("default=0", "default=0.5, help='mine'"),
        ("    train(", "    also_train(model.up)  # diffmend: ok\n    train("),
    ],
)
def test_other_edits_pass_a_tied_value(conflict, old, new):
    assert conflict(old, new, *TIED) == ""


@pytest.mark.parametrize("line", ["weights = chain(weights, more)", "weights += more", "weights.append(more)"])
def test_a_second_setter_voids_the_evidence(conflict, line):
    detail = conflict("    train(", f"    {line}\n    train(")
    assert detail.startswith(
        f"m.py:22: `{line}` is not upstream's, and sets `weights`, while the fix assumes that the"
    )


@pytest.mark.parametrize("declaration", ["type=Decimal, default=0", "type=float, default=None", "type=float"])
def test_a_flag_that_the_fix_reads_keeps_its_type(conflict, declaration):
    detail = conflict("type=float, default=0", declaration)
    assert detail.startswith("m.py:18: the fix reads --share, which is not declared with upstream's type")


@pytest.mark.parametrize("call", ["    # report(model)", "    def unused():\n        report(model)"])
def test_a_fix_of_code_that_nothing_uses_is_refused(conflict, call):
    assert (
        conflict("    report(model)", call) == "m.py:13: the fix changes `report`, which nothing in this script uses"
    )


def test_a_fault_that_lies_all_in_unused_code_needs_no_fix(project):
    project.patch("fix", "@@ m.py: report @@\n- $model.draw()\n+ $model.draw(exact=True)\n")
    target = Catalog([project.patches]).target("demo")
    (project.patches / "demo/known.txt").write_text(dump_known(learn(target, "m.py", [STOCK])))
    project.write("m.py", STOCK.replace("    report(model)", "    # report(model)"))
    assert project.states() == {"fix": "not-needed"}


DECLARATION = '    parser.add_argument("--share", type=float, default=0)\n'


@pytest.mark.parametrize(
    ("declaration", "problem"),
    [(DECLARATION, ""), (DECLARATION.replace("float", "str"), "upstream's type"), ("    pass\n", "does not define")],
)
def test_a_flag_may_be_declared_in_a_module_beside_the_script(project, conflict, declaration, problem):
    project.write("flags.py", f'def declare(parser):\n    parser.add_argument("--other")\n{declaration}')
    detail = conflict(DECLARATION, "    from flags import declare\n")
    assert (problem in detail, bool(detail)) == (True, bool(problem)), detail


def test_a_function_that_is_handed_on_is_used(conflict):
    assert conflict("    report(model)", "    hooks.append(report)") == ""


@pytest.mark.parametrize(
    ("hunks", "header", "phrase"),
    [
        ("@@ assumes m.py @@\n  a\n", "Free: a", "what the fix assumes"),
        ("@@ assumes m.py @@ it is so\n- a\n", "Free: a", "only matches"),
        ("@@ assumes m.py @@ it is so\n  a\n@@ or m.py @@\n- b\n", "Free: a", "variant of the 'assumes'"),
        ("", "Tied: *", "'Tied:' takes"),
    ],
)
def test_a_wrong_declaration_is_refused(project, hunks, header, phrase):
    project.patch("fix", "@@ m.py @@\n- x.old\n+ x.new\n" + hunks, header)
    project.write("m.py", "x.old\n")
    project.run("apply").refused(2, phrase)


@pytest.mark.parametrize(("line", "is_conflict"), [("assert size > 1", True), ("size += 1", False)])
def test_a_tied_assert_counts_although_upstream_has_one_of_its_shape(project, line, is_conflict):
    stock = "def read(row, size):\n    assert size == 3\n    return row.old\n"
    project.patch("fix", "@@ m.py: read @@\n- $row.old\n+ $row.new\n", "Tied: assert  # it would count as a failure")
    target = Catalog([project.patches]).target("demo")
    (project.patches / "demo/known.txt").write_text(dump_known(learn(target, "m.py", [stock])))
    project.write("m.py", stock.replace("    return", f"    {line}\n    return"))
    assert ("uses `assert`" in project.run("status", "--json").out) == is_conflict


@pytest.mark.parametrize(
    ("line", "is_conflict"),
    [
        ('if args.offload: model.to("cpu")', False),
        ('if args.offload: model.to("meta")', True),
        ('if model.offload: model.to("cpu")', True),
        ('model.to("cpu")', True),
    ],
)
def test_only_the_last_statement_of_an_allows_hunk_is_allowed(conflict, line, is_conflict):
    assert ("uses `model`" in conflict("    train(", f"    {line}\n    train(", *TIED)) == is_conflict
