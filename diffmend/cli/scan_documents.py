"""Renders the result of a scan for programs: as JSON, and as SARIF."""

from __future__ import annotations

import os
from pathlib import Path
from urllib.parse import quote

from diffmend import __version__
from diffmend.cli.scan_report import Result, advice, shown, worst_first
from diffmend.patchfile import IMPACTS, Target
from diffmend.rules import RULES
from diffmend.scan import ScannedScript, Survey, Verdict

# In a SARIF message, braces would be taken for placeholders, and brackets for links.
_SARIF_ESCAPES = str.maketrans({"{": "{{", "}": "}}", "[": "\\[", "]": "\\]"})
_LONGEST_DESCRIPTION = 1024  # that GitHub takes


def as_json(result: Result, was_fixing: bool) -> dict[str, object]:
    survey = result.survey
    fields: dict[str, object] = {
        "scripts": list(map(_script_fields, survey.reported)),
        "commands": [_command_fields(result, verdict) for verdict in survey.verdicts],
        "unchecked": [{"file": shown(file), "reason": reason} for file, reason, _ in survey.unchecked],
    }
    if was_fixing:
        fields["fixed"] = [{"file": shown(file), "patches": patches} for file, patches in result.fixed.items()]
    return fields


def _script_fields(script: ScannedScript) -> dict[str, object]:
    findings = [finding.fields for finding in script.findings]
    known = {"target": script.target or None, "origin": script.origin or None}
    return {"file": shown(script.file), **known, "findings": findings}


def _command_fields(result: Result, verdict: Verdict) -> dict[str, object]:
    place = verdict.launch.place
    return {
        "file": shown(place.file) if place.file else None,
        "line": place.line if place.file and not place.cell else None,
        "cell": place.cell or None,
        "script": shown(verdict.scripts[0].file),
        "unresolved": verdict.launch.unresolved,
        "findings": [{"file": shown(each.file), **finding.fields} for each, finding in worst_first(verdict.scripts)],
        "notes": list(verdict.notes),
        "advice": advice(result, verdict),
    }


def as_sarif(survey: Survey) -> dict[str, object]:
    targets = {target.name: target for target in survey.targets}
    results, rules = [], {}
    for script, finding in worst_first(survey.reported):
        target = targets.get(script.target)
        if target and (finding.commit or finding.patch in target.patches):
            rule, texts = f"{target.name}/{finding.patch}", _texts_of(target, finding.patch)
        else:
            general = RULES[finding.patch]
            cause = f"{general.harm} {general.cause}"
            rule, texts = f"general/{general.name}", _rule_texts(general.harm, cause, general.impact, general.remedy)
        rules[rule] = {"id": rule, **texts}
        level = "error" if finding.certain else "warning"
        properties = {"severity": finding.severity, "impact": finding.impact, "origin": script.origin or None}
        entry = _sarif_entry(level, finding.message, script.file, finding.line)
        results.append({"ruleId": rule, **entry, "properties": properties})
    notes = [_sarif_entry("note", f"Not checked: {reason}", file, 1) for file, reason, _ in survey.unchecked]
    run = {
        "tool": {"driver": {"name": "diffmend", "version": __version__, "rules": list(rules.values())}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _texts_of(target: Target, name: str) -> dict[str, object]:
    if name in target.patches:
        patch = target.patches[name]
        harm, impact, remedy = patch.harm, patch.impact, f"scan --fix --only {name}"
        cause = " ".join([harm, *patch.description.split()])
    else:
        fix = target.history.by_name[name]
        harm, impact, remedy, cause = fix.harm, fix.impact, "rebase FILE", fix.harm
    return _rule_texts(harm, cause, impact, f"`diffmend {remedy}` mends it, and `diffmend explain {name}` tells more.")


def _rule_texts(harm: str, cause: str, impact: str, remedy: str) -> dict[str, object]:
    """GitHub's code scanning refuses a rule without these three."""
    helps = [cause, remedy]
    if impact:
        helps.insert(1, f"If your run meets it, {IMPACTS[impact].advice}")
    return {
        "shortDescription": {"text": harm.translate(_SARIF_ESCAPES)[:_LONGEST_DESCRIPTION]},
        "fullDescription": {"text": cause[: _LONGEST_DESCRIPTION - 100].translate(_SARIF_ESCAPES)},
        "help": {"text": "\n\n".join(helps).translate(_SARIF_ESCAPES)},
    }


def _sarif_entry(level: str, message: str, file: Path, line: int) -> dict[str, object]:
    place = {"artifactLocation": {"uri": quote(os.fsencode(shown(file)))}, "region": {"startLine": line}}
    text = message.translate(_SARIF_ESCAPES)
    return {"level": level, "message": {"text": text}, "locations": [{"physicalLocation": place}]}
