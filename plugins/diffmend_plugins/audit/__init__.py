"""The auditor of the diffusers scripts: it trains a script on a tiny model, and judges what it sees.

One result comes from four parts. A *scenario* (`scenarios`) says what to try. The script's *task* (`tasks`) turns that
into data and flags. Its *family* (`families`) builds the tiny model. The *checks* (`checks`) judge what the tracer saw.
`auditor` puts them together, and `__main__` talks to the engine.
"""
