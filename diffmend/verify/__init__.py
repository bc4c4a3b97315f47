"""Carries out `diffmend verify`: it runs each patch's proofs on a stock and on a patched copy of the code.

A proof is a pytest test that runs upstream's real code. It must fail on the stock copy for the reported reason, and pass
on the patched one.
"""

from diffmend.verify.evidence import as_text, holds, recall, tally, write_reports
from diffmend.verify.proving import prove
