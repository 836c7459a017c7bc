"""The config for onnxruntime-extensions, whose script reads only plain, untyped lines of its own domains."""

from opreduce.core.needs import Needs
from opreduce.ort import upstream
from opreduce.ort.config.text import config_text


def extensions_config(needs: Needs) -> str:
    own = (need._replace(domain=need.domain.lower(), types=(), allowed=None) for need in needs)
    return config_text(need for need in own if need.domain in upstream.EXTENSION_DOMAINS)
