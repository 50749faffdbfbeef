"""What a column's header says of it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from airflow_business_calendar.calendars.files.spelling import WEEKDAY


def _any_of(pattern: str) -> re.Pattern[str]:
    """A header in any letter case, perhaps with a remark in brackets."""
    return re.compile(rf"(?:{pattern})(?: ?\(.*\))?", re.IGNORECASE)


_DATE = _any_of(r"(?:[^\W\d]+[ _-]){0,2}date|dates|day|datum|tag|fecha|data|jour|日付|年月日|日期|날짜")
_OF_DATE = r"(?:date[ _-]?)?(?:{})(?:[ _-]?(?:date|day|datum))?"
_START = _any_of(_OF_DATE.format("starts?|from|begin|first|von|début|desde") + "|開始日?")
_END = _any_of(_OF_DATE.format("ends?|to|until|till|through|thru|last|bis|ende|fin|hasta") + "|終了日?")
_LENGTH = _any_of(r"(?:(?:number|num|no\.?)[ _](?:of[ _])?)?days|duration|length|tage|dauer|日数")
_STATUS = _any_of(".*(?:status|flag|フラグ)|是否.*")
_ABOUT_CLOSING = re.compile("holiday|closed|open|cancel|state|work|(?:business|trading).?day|closure$", re.IGNORECASE)
_YES = {"1", "1.0", "x", "y", "yes", "t", "true", "ja", "closed", "confirmed"}
_NO = {"0", "0.0", "n", "no", "f", "false", "nein", "open", "cancelled", "canceled"}
_REASON = _any_of(r"(?:\w+[ _-])?(?:name|reason|description|holiday|occasion|event|summary)|grund|.*名称?")
_NO_REASON = re.compile(rf"{WEEKDAY}|[\W\d]*", re.IGNORECASE)


def is_date(heading: str) -> bool:
    return bool(_DATE.fullmatch(heading) or _START.fullmatch(heading))


def is_end(heading: str) -> bool:
    return bool(_END.fullmatch(heading))


def is_length(heading: str) -> bool:
    return bool(_LENGTH.fullmatch(heading))


def is_flag(heading: str, values: set[str]) -> bool:
    """Whether a column says which rows count. One headed "Holiday" does only if it holds no names."""
    says_yes_or_no = values - {""} <= _YES | _NO or (values & _YES and values & _NO)
    return bool(_STATUS.fullmatch(heading) or (_ABOUT_CLOSING.search(heading) and says_yes_or_no))


def date_heading(headings: Sequence[str]) -> int:
    """The position of the first column that is headed as a date."""
    return next((index for index, heading in enumerate(headings) if is_date(heading)), 0)


def range_headings(headings: Sequence[str]) -> tuple[int, int] | tuple[None, None]:
    """The positions of the one column headed as a start and the one headed as an end, if there are both."""
    starts = [index for index, heading in enumerate(headings) if _START.fullmatch(heading)]
    ends = [index for index, heading in enumerate(headings) if is_end(heading)]
    return (starts[0], ends[0]) if len(starts) == len(ends) == 1 else (None, None)


def reason_among(cells: Sequence[tuple[str, str]]) -> str | None:
    """Of some headers and their cells, the text that is headed as a name or a reason, or else the only words."""
    words = [(heading, cell) for heading, cell in cells if not _NO_REASON.fullmatch(cell)]
    words = [(heading, cell) for heading, cell in words if not is_flag(heading, {cell.casefold()})]
    named = [cell for heading, cell in words if _REASON.fullmatch(heading)]
    candidates = named or [cell for _, cell in words]
    return candidates[0] if named or len(candidates) == 1 else None
