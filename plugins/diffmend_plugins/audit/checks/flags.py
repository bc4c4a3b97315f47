"""Checks that a flag which is given alone changes the weights, or else that the script says that it is ignored."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    flag, log = seen.run.must_act, seen.ranks[0]
    for switch in seen.run.switches:
        name, _, value = switch[2:].partition("=")
        if value == "False" and log.options.get(name) is True:
            return Verdict(True, "the script takes False for True")
    is_ignored = bool(flag) and log is not seen.reference[0] and log.saved == seen.reference[0].saved
    is_ignored = is_ignored and flag not in log.output
    return Verdict(is_ignored, "it changes no weight, and the script does not say so" if is_ignored else "")


CHECK = Check(86, "ignored_flags", "flag", judge, nothing=False, judges=[JOB])
