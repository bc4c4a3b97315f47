"""Stands in for the Hub, on which the regression tests of diffusers name their tiny models."""

import re
import shutil
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from diffmend_plugins.audit import forked
from diffmend_plugins.audit.discovery import family_of
from diffmend_plugins.harness.forkserver import ForkServer

# Our tiny models stand in for those that the tests name on the Hub.
FAMILIES = {
    "tiny-stable-diffusion-torch": "sd",
    "tiny-stable-diffusion-xl-pipe": "sdxl",
    "tiny-flux-pipe": "flux",
    "tiny-flux-kontext-pipe": "flux",
    "tiny-qwenimage-pipe": "qwen_image",
    "tiny-sana-pipe": "sana",
    "tiny-sd3-pipe": "sd3",
    "tiny-hidream-i1-pipe": "hidream",
}
# And for these, the second model that a family's tiny one brings.
GUIDES = {"DavyMorgan/tiny-controlnet-sd3": "controlnet_sd3", "hf-internal-testing/tiny-adapter": "t2i_adapter"}


@contextmanager
def empty_hub():
    """With the Hub offline, older releases cannot load the LoRA that they saved. So it is online, here, and empty."""

    class NotFound(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield {
                "HF_HUB_OFFLINE": "0",
                "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                "NO_PROXY": "127.0.0.1",
            }
        finally:
            server.shutdown()


def build_models(test, clone):
    """Saves the models that this text names into the clone, under those names, unless they are there."""
    named = set(re.findall(r"[\w-]+/tiny-[\w-]+", test))
    families = {name: GUIDES.get(name) or FAMILIES.get(name.partition("/")[2]) for name in named}
    missing = {name: family for name, family in families.items() if family and not (clone / name).exists()}
    if not missing:
        return
    with closing(ForkServer([forked.__name__], [clone / "src"])) as server:
        for name, family in missing.items():
            server.run(forked.save_model, family_of(family), clone / name, folder=clone)
            if name in GUIDES:
                shutil.copytree(clone / name / "adapter", clone / name, dirs_exist_ok=True)
    for part in clone.glob("hf-internal-testing/tiny-hidream-i1-pipe/*_4"):
        shutil.copytree(part, clone / "hf-internal-testing/tiny-random-LlamaForCausalLM", dirs_exist_ok=True)
