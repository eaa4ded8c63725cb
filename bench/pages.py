"""Measures a product's page in Chromium, with the instruments of `e2e/bench`."""

import json
import subprocess
import time

from . import web
from .measure import IDLE_SECONDS, Figures, Workload, scratch, set_workload, verify
from .product import PROMPT, WithPage
from .repository import PROJECT

WORKLOAD = Workload(agents=16, delay_ms=5)


def measure(kind: type[WithPage], model: str) -> Figures:
    product = scratch(kind, model)
    set_workload(product, WORKLOAD)
    with product.serve(WORKLOAD.agents):
        time.sleep(IDLE_SECONDS)
        command = ["node", str(PROJECT / "e2e/bench/visit.ts"), product.name, product.page_address(), PROMPT]
        figures: Figures = json.loads(subprocess.check_output(command, timeout=web.TIMEOUT_SECONDS))
    verify(product, WORKLOAD)
    return figures
