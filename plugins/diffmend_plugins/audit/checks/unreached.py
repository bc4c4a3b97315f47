"""Each model that has tensors in the optimizer gets a gradient."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Observed, Verdict, Watched


def judge(seen: Observed | Watched) -> Verdict:
    found = (seen.reference if isinstance(seen, Watched) and seen.run.resumes_at else seen.ranks)[0].without_gradient
    faults = [f"the optimizer's {count} tensors of {model} never get a gradient" for model, count in found.items()]
    return Verdict(sum(found.values()), "; ".join(faults))


CHECK = Check(96, "without_gradient", "stuck", judge, is_of_job=None, explains=("trained", "weights"))
