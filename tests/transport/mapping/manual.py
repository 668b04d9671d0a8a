"""The mappings that the manual recommends."""

import re

from tests.support import ROOT


def recipes():
    page = (ROOT / "docs" / "mappings.md").read_text()
    return "\n".join(re.findall(r"```toml\n(\[inputs\..*?)```", page, re.DOTALL))
