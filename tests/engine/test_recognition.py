"""A copy is known by its content: signs tell a target's scripts from other code, and marks from each other."""

import json

import pytest

from tests.engine.project import diffmend

TARGET = """\
Subject: Demo
Sign: .backward(
Sign: steps_per_epoch|check_version
Sign: !Distiller
Mark: *cats*.py CatModel
Mark: *lora.py LoraConfig|OldLoraLayer
Mark: *dogs*.py DogModel
Mark: *dogs*.py leash
"""
CATS, LORA, DOGS = "examples/cats.py", "examples/cats_lora.py", "examples/dogs.py"


def script(*words):
    return f"check_version()\nmodel = build({', '.join(words)})\nloss.backward()\noptimizer.step(model.old)\n"


@pytest.fixture
def demo(project, monkeypatch):
    project.patch("fix", "@@ * @@\n- $x.old\n+ $x.new\n", f"Scripts: {CATS} {LORA} {DOGS}")
    (project.patches / "demo/target.txt").write_text(TARGET)
    monkeypatch.chdir(project.tree)
    return project


def run(project, *words):
    return diffmend(*words, *project.target)


def scanned(project, *words):
    """Each file's origin, or else why it has none."""
    report = json.loads(run(project, "scan", "--json", *words).out)
    return {each["file"]: each.get("origin") or each["reason"] for each in report["scripts"] + report["unchecked"]}


@pytest.mark.parametrize(
    ("name", "text", "origin"),
    [
        ("mine.py", script("CatModel"), CATS),
        ("mine.py", script("CatModel", "LoraConfig"), LORA),
        ("mine.py", script("CatModel", "OldLoraLayer"), LORA),
        ("mine.py", script("CatModel") + "# LoraConfig\n", CATS),
        ("mine.py", script("CatModel").replace("check_version", "steps_per_epoch"), CATS),
        ("mine.py", script("DogModel", "leash", "LoraConfig"), DOGS),
    ],
)
def test_the_content_decides_whatever_the_name(demo, name, text, origin):
    demo.write(name, text)
    assert scanned(demo) == {name: origin}
    assert json.loads(run(demo, "status", "--file", name, "--json").out)["origin"] == origin
    assert f"{name}, taken for {origin}\n" in run(demo, "apply", "--file", name).out
    assert "model.new" in demo.read(name)


@pytest.mark.parametrize(
    "text",
    [script("CatModel").replace("check_version", "start"), script("CatModel", "Distiller"), script("BirdModel")],
    ids=["lacks-a-sign", "has-a-barred-word", "lacks-the-marks"],
)
def test_a_trainer_that_the_patch_would_fit_is_not_a_copy_for_that(demo, text):
    demo.write("mine.py", text)
    assert scanned(demo, "--fix")["mine.py"].startswith("it looks like a trainer")
    run(demo, "apply", "--file", "mine.py").refused(2, "cannot tell", "--as")
    assert demo.read("mine.py") == text


def test_the_name_of_a_sibling_yields_to_the_patches_that_fit(demo):
    demo.patch("purr", f"@@ {CATS} @@\n- purr(1)\n+ purr(2)\n")
    demo.write("dogs.py", script("CatModel") + "purr(1)\n")
    assert scanned(demo) == {"dogs.py": CATS}


def test_code_that_only_uses_the_model_is_passed_over(demo):
    demo.write("sample.py", "check_version()\nCatModel().old\n")
    assert scanned(demo) == {}


def test_doubt_asks_for_as_and_the_record_keeps_the_answer(demo):
    text = script("CatModel", "DogModel", "leash")
    demo.write("mine.py", text)
    run(demo, "apply", "--file", "mine.py").refused(2, "cannot tell", "--as", CATS, DOGS)
    assert "--as" in scanned(demo, "--fix")["mine.py"]
    assert demo.read("mine.py") == text

    assert scanned(demo, "mine.py", "--as", "dogs.py", "--fix") == {"mine.py": DOGS}
    assert scanned(demo) == {"mine.py": DOGS}
    assert run(demo, "revert", "--file", "mine.py").status == 0
    assert demo.read("mine.py") == text


def test_a_script_without_marks_is_known_once_it_was_patched(demo):
    demo.write("mine.py", script("BirdModel"))
    assert json.loads(run(demo, "apply", "--file", "mine.py", "--as", CATS, "--json").out)["origin"] == CATS
    assert scanned(demo) == {"mine.py": CATS}


def test_as_does_not_make_a_stranger_clean(demo):
    demo.write("mine.py", "print(1)\n")
    assert scanned(demo, "mine.py", "--as", CATS) == {"mine.py": f"it has nothing in common with {CATS}"}


def test_as_takes_one_script_and_a_known_original(demo):
    for name in ("a.py", "b.py"):
        demo.write(name, script("CatModel"))
    run(demo, "scan", "--as", CATS).refused(2, "give just that one")
    run(demo, "scan", "a.py", "--as", "examples/cat.py").refused(2, f"did you mean '{CATS}'?")


def test_a_target_without_signs_is_found_at_its_paths_alone(demo):
    (demo.patches / "demo/target.txt").write_text("Subject: Demo\n")
    for name in (f"fork/{CATS}", "cats.py"):
        demo.write(name, "model.old\n")
    assert scanned(demo) == {f"fork/{CATS}": CATS}


def test_a_checkout_has_no_origin(demo):
    demo.write(CATS, script("CatModel"))
    assert "origin" not in json.loads(demo.run("status", "--json").out)
