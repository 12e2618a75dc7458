"""Regular expressions for numbers, dates and other kinds of cell.

Patterns are plain strings in the syntax that Python and Arrow share, so that one cell and a whole
column match identically. All are matched against the whole text, whatever its letter case.
"""

import re
from functools import lru_cache

MONTHS = (
    "jan(?:uary|uar|vier|v)?|ene(?:ro)?",
    "feb(?:ruary|ruar|rero)?|f[eé]v(?:rier|r)?",
    "mar(?:ch|s|zo)?|m[aä]rz?|mrz",
    "apr(?:il)?|avr(?:il)?|abr(?:il)?",
    "mayo?|mai",
    "jun(?:e|i|io)?|juin",
    "jul(?:y|i|io)?|juil(?:let)?",
    "aug(?:ust)?|ao[uû]t|ago(?:sto)?",
    "sep(?:t|tember|tembre|tiembre)?",
    "o[ck]t(?:ober|obre|ubre)?",
    "nov(?:ember|embre|iembre)?",
    "d[eé][cz](?:ember|embre)?|dic(?:iembre)?",
)
MONTH = f"(?:{'|'.join(MONTHS)})"
_SPACE = "[ \u00a0\u202f]"
_HALF = rf"{_SPACE}?[ap]\.?m\.?"
CLOCK = rf"\d{{1,4}}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:{_HALF})?"
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
DATE = (
    rf"{WEEKDAY}(?:\d{{1,4}}[-/]\d\d?[-/]\d{{1,4}}|\d{{1,4}}\. ?\d\d?\. ?\d{{1,4}}\.?"
    r"|\d\d? \d\d? (?:1[6-9]|2[01])\d\d|\d\d \d\d \d\d \d\d?:\d\d(?::\d\d)?"
    r"|(?:1[6-9]|2[01])\d\d [01]\d [0-3]\d(?: [0-2]\d(?: [0-5]\d){0,2})?"
    r"|\d{4}[-/m]\d\d?|\d\d?[-/]\d{4}|\d{4}[- ]?q[1-4]|q[1-4][- ]\d{4}"
    r"|(?:19|20)\d\d[01]\d[0-3]\d[t_: -]\d\d(?::?\d\d){0,2}z?|\d{8}t\d{4,6}z?"
    r"|\d{4}年\d\d?月(?:\d\d?日)?"
    rf"|(?:\d{{1,4}}(?:st|nd|rd|th)?[-/. ]*)?{MONTH}[-/., ]*\d{{1,4}}(?:st|nd|rd|th)?"
    r"(?:[-/, ]+\d{2,4})?)"
    rf"(?:(?:[t_:-]|,? +(?:- )?)\d\d?(?:[:.h]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?:{_HALF})?|{_HALF})"
    r"(?: ?[a-z]{1,5})?(?: ?[-+]\d\d?:?(?:\d\d)?)?(?: [a-z]{3,5}| \d{4})?)?"
    r"(?:/(?:\d{4}-\d\d-\d\d|p)[\w:.+-]*)?"  # the end or length of an interval
)
UNIT = (
    r"%|‰|°\s?[cfk]?|deg ?[cfk]?|[cfk]|[kcmµμun]?m[23²³]?|[kmµμu]?g|[km]?[wva]|[km]?wh|[hkm]?pa"
    r"|m?bar|psi|[mµμun]?s|sec|min|h|[km]?hz|db|rpm|pp[mbt]|m?l|[kmgt]b|ft|mph|per ?mil|ka|kyr|ma"
    r"|eur|usd|gbp|chf|[€$£¥]|[a-zµμ°]{1,4}/[a-z]{1,3}[23²³]?"
)
MINUS = "[-−–]"
_DIGIT = "[0-9\uff10-\uff19]"  # full-width ones too
_GROUP_MARK = "[,.'\u2019 \u00a0\u202f]"
_DECIMAL_MARK = "[.,\uff0e]"
FOOTNOTE = "[*#†]| [bep]"  # marks a number as estimated, provisional or the like
NUMBER = (
    rf"\(?(?:\+|{MINUS})?(?:[€$£¥] ?{MINUS}?)?"
    rf"(?:{_DIGIT}+(?:,\d\d)*(?:{_GROUP_MARK}\d{{3}})*(?:{_DECIMAL_MARK}{_DIGIT}*)?|[.,]\d+)"
    rf"(?:[ed](?:\+|{MINUS})?\d+)?(?:-|\)|{FOOTNOTE}|{_SPACE}?(?:{UNIT}))?|[-+]?inf(?:inity)?"
)
MISSING = (
    r"[-–—*?._/:]+|#?n/?a|n\.[ad]\.?|n/?d|-?nan|nat|null|none|nil|missing|<na>"
    r"|#(?:div/0!|value!|ref!|num!|name\?|null!|#+)"
)
PLAIN_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)"
COMMENT = r"(?:#|//|%[ %]|\*+ +[a-z]|```).*"
DATA = f"{NUMBER}|{DATE}|{CLOCK}"
TOTAL = r"(?:grand )?totals?:?|sum:?|summe|gesamt|average|mean"
SUMMARY = (
    r"(?:(?:grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|min(?:imum)?"
    r"|max(?:imum)?|count|std(?:dev|ev)?|mittelwert|moyenne)(?:[ :(].*)?"
)


def matches_pattern(pattern: str, text: str) -> bool:
    """Whether one of this module's patterns matches the whole text."""
    return compile_pattern(pattern).fullmatch(text) is not None


@lru_cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile one of this module's patterns so that it matches as it does in Arrow."""
    return re.compile(pattern, re.IGNORECASE | re.DOTALL | re.ASCII)
