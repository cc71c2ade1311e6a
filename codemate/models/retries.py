"""Decides whether a failed request is sent again, and after how long."""

import logging
import random

from codemate.errors import CodemateError
from codemate.models.chat import Retrying
from codemate.models.faults import NoAnswerError, PassingError

_LONGEST_WAIT = 120
_LONGEST_BACKOFF = 30
_RETRIES_WITHOUT_ANSWER = 2

log = logging.getLogger(__name__)


def plan_retry(fault: PassingError, tries: int, max_retries: int) -> Retrying:
    """The pause after try number `tries`. Raises the lasting error when there is to be none."""
    if isinstance(fault, NoAnswerError):
        max_retries = min(max_retries, _RETRIES_WITHOUT_ANSWER)
    if fault.wait is not None and fault.wait > _LONGEST_WAIT:
        asked = f"It asks for a pause of {fault.wait / 60:,.0f} minutes."
        raise CodemateError(f"{fault.cause} {asked}", fault.mend) from fault
    if tries > max_retries:
        tried = f" Tried {tries} times." if tries > 1 else ""
        raise CodemateError(fault.cause + tried, fault.mend) from fault
    backoff = min(2 ** (tries - 1), _LONGEST_BACKOFF) * random.uniform(0.75, 1)
    seconds = backoff if fault.wait is None else fault.wait
    log.info("Try %d failed, and the next is in %.1f s: %s", tries, seconds, fault.cause)
    return Retrying(fault.cause, seconds)
