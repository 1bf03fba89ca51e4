"""The paper's study on any log: resumable runs, and the report that is made of them."""

from uptdnet.errors import require_extra

require_extra("paper", "Reproducing the paper's study", "torch", "scipy", "sklearn", "jinja2")
