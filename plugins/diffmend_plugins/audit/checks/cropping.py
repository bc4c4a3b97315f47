"""--center_crop gives the middle square, a source is cropped like its image, and the model is told of that crop."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Verdict, Watched


def judge(seen: Watched) -> Verdict:
    found = seen.ranks[0].comparison
    return Verdict(bool(found.crop), found.crop)


CHECK = Check(63, "wrong_crop", "crop", judge, nothing=False, is_of_job=True, explains=("pixels", "weights"))
