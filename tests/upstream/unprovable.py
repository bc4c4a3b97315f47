"""The proofs that cannot run at an older pin, because its scripts fail earlier, with and without the patch.

`verify` calls each of them not proven. Plain pytest skips them, and `ci/verify` passes if just these fail, for these
reasons: python -m tests.upstream.unprovable TARGET PIN JUNIT
"""

import sys
from xml.etree import ElementTree

# These scripts do not start on transformers 5.6, which the fault needs.
_NO_START = "'CLIPTextModel' object has no attribute 'text_model'"
_CLIP_NAMES = ("flux", "flux_advanced", "flux_kontext", "sd15_advanced", "sdxl", "sdxl_advanced")
# The transformer of that commit does not generate under autocast.
_NO_VALIDATION = "Index put requires the source and destination dtypes match"

UNPROVABLE = {
    ("diffusers", "report"): {
        **{f"test_a_text_encoder_keeps_its_names[train_dreambooth_lora_{end}]": _NO_START for end in _CLIP_NAMES},
        "test_inversion_is_resumed_with_another_transformers[textual_inversion]": _NO_START,
        "test_inversion_is_resumed_with_another_transformers[textual_inversion_sdxl]": _NO_START,
        "test_validation_has_no_lora_dropout[train_dreambooth_lora_z_image]": _NO_VALIDATION,
    }
}


def are_the_only_failures(reasons, junit):
    """Each must have failed with its reason both before and after the patch."""
    cases = ElementTree.parse(junit).iterfind(".//testcase[failure]")
    failures = [(case.get("name"), case.findtext("failure")) for case in cases]
    if not reasons or {name for name, _ in failures} != set(reasons):
        return False
    return all(reasons[name] in side for name, told in failures for side in told.split("\nafter: "))


if __name__ == "__main__":
    target, pin, junit = sys.argv[1:]
    listed = UNPROVABLE.get((target, pin), {})
    if not are_the_only_failures(listed, junit):
        sys.exit(1)
    print(f"The {len(listed)} proofs that failed are those that cannot run at this pin.")
