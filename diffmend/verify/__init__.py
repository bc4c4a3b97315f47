"""Runs each patch's proofs on a stock and a patched copy."""

from diffmend.verify.evidence import as_text, holds, recall, tally, write_reports
from diffmend.verify.proving import prove
